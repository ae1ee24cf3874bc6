/* Marks a function that is compiled for AVX2 too, and runs so on a processor that has it. */
#pragma once

/* The choice is made while the program is loaded, before ThreadSanitizer is ready. */
#if defined(__x86_64__) && !defined(__SANITIZE_THREAD__)
#define VECTORIZED __attribute__((target_clones("avx2", "default")))
#else
#define VECTORIZED
#endif
