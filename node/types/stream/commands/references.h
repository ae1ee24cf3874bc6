/* What deleting an entry means for the groups that still refer to it. */
#pragma once

#include "node/types/stream/storage/stream.h"

#define REFERENCES_SYNTAX "[KEEPREF|DELREF|ACKED]"

enum reference_rule {
    REFERENCES_UNSAID, /* has the effect of the next */
    REFERENCES_STAY,
    REFERENCES_GO,
    REFERENCES_PROTECT,
};

/* False, with no reply, for another word, and if a rule has been given before. */
bool references_parse(struct slice word, enum reference_rule *rule);
/* Up to this id, every group has been given every entry. */
struct stream_id references_delivered_to_all(const struct stream *stream);
/* Whether a group has yet to be given the entry, or to have it acknowledged. */
bool references_exist(const struct stream *stream, struct stream_id id);
void references_drop(struct key_ref *ref, struct stream_id id);
/* To each entry up to this id that still exists. */
void references_drop_up_to(struct key_ref *ref, struct stream_id last);
