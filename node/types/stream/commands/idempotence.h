/* The options by which a producer has XADD pass over a repeat. */
#pragma once

#include "node/types/stream/commands/arguments.h"

#define IDEMPOTENCE_SYNTAX "[IDMPAUTO pid|IDMP pid iid]"

/* All zeroes is an XADD without them. */
struct idempotence {
    struct slice producer;
    struct slice name; /* empty with IDMPAUTO, until the fields have given one */
    uint64_t digest[2];
};

bool idempotence_is_option(const struct call *call, size_t at);
/* Moves *at to the option's last argument. */
bool idempotence_parse_option(struct call *call, size_t *at, struct idempotence *idempotence);
/* Once the fields are known, whose names and values take turns. */
void idempotence_settle_name(struct idempotence *idempotence, const struct slice *texts,
                             size_t field_count);
/* Counts a repeat and replies the id of the first entry, or returns false. */
bool idempotence_answer_repeat(struct call *call, struct key_ref *ref,
                               const struct idempotence *idempotence);
void idempotence_remember(struct call *call, struct key_ref *ref,
                          const struct idempotence *idempotence, struct stream_id id);

/* A new stream, with the settings that the directives give. */
void call_create_stream(struct call *call, struct key_ref *ref);
