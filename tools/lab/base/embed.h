/* Builds a text file into the program as a C string. rules.mk tells make about the dependency. */
#pragma once

#define EMBED(name, path)                                                             \
    __asm__(".pushsection .rodata\n.globl " #name "\n.hidden " #name "\n" #name ":\n" \
            ".incbin \"tools/lab/" path "\"\n.byte 0\n.popsection");                  \
    extern const char name[] /* NOLINT(bugprone-macro-parentheses) */
