/* The one line that tells the user why something did not work. */
#pragma once

#include <stdbool.h>

struct failure {
    char text[1024];
};

/* Control characters become '?'. The arguments may point into the failure itself. */
void failure_set(struct failure *failure, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* For `return FAIL(failure, ...)`. */
#define FAIL(failure, ...) (failure_set(failure, __VA_ARGS__), false)
