/* The audit's report, from its JSON form. */
#pragma once

#include "tools/common/failure.h"

#include <jansson.h>
#include <stdio.h>

int64_t report_finding_count(const json_t *report);
void report_print(const json_t *report, FILE *out);
bool report_write_junit(const json_t *report, FILE *out);
