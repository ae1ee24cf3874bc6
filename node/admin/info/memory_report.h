/* Where a node's memory goes. */
#pragma once

#include "node/admin/common/internal.h"

/* All in bytes. */
struct memory_report {
    size_t used; /* the data and the overhead */
    size_t peak;
    size_t data;    /* keys, values and their tables */
    size_t startup; /* what an empty node needs; part of the overhead, as the clients are */
    size_t clients;
    size_t history; /* of evicted keys; the only overhead that counts against maxmemory */
};

struct memory_report memory_report_make(struct admin *admin);
/* Quick, since it takes the overhead from the last report. */
void memory_report_note_peak(struct admin *admin);
size_t memory_report_resident_bytes(void);
/* What admin_add_memory added under this field, or 0. */
size_t memory_report_source_bytes(const struct admin *admin, const char *field);

static inline double memory_report_ratio(size_t part, size_t whole)
{
    return whole > 0 ? (double)part / (double)whole : 1;
}

/* An info_fn, whose context is the admin. */
void memory_report_write_info(void *context, struct buffer *text);
