/* Asks for a cache line ahead of its use. */
#pragma once

static inline void prefetch_line(const void *address)
{
    __builtin_prefetch(address);
    /* Or gcc takes a function that only prefetches for one without effect, and drops its calls. */
    __asm__ volatile("");
}
