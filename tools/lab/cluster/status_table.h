#pragma once

#include <jansson.h>

/* Prints a status from status.h for people. */
void status_print(const json_t *status);
