/* One write, from its request to its reply, as the judge and the ledger hear of it. */
#pragma once

#include "tools/lab/front/observer.h"
#include "tools/lab/judge/live/inquiry.h"

enum {
    UNKNOWN_DATABASE = -1
};

struct writes {
    struct inquiries *inquiries;
    struct budget lifetimes;
};

struct open_write *write_new(struct writes *all, struct node *node, int64_t database,
                             const struct meaning *meaning, const struct slice *arguments);
/* Before the node can have it. */
void write_start(struct open_write *write, int64_t sent_us);
/* Frees it, started or not. */
void write_end(struct open_write *write, const char *client, const struct front_reply *reply);

/* Something was written, and nobody knows what. */
void writes_doubt_all(struct writes *all, int64_t now_us);
