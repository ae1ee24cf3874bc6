/* How the timeline reads a key of any type, and shows what it gets. */
#pragma once

#include "proto/slice.h"

#include <hiredis/hiredis.h>

enum {
    READER_WORDS_MAX = 5
};

/* What a node last said of the key. All zeroes is a key that it has never had. */
struct key_shape {
    const struct reader *reader; /* of its type, also once it is gone */
    bool exists;
    bool is_empty; /* as only a stream can be */
};

/* From a reply to TYPE, or NULL. */
void key_shape_learn(struct key_shape *shape, const redisReply *reply);

/* A command that both the node and its primary can answer, and that shows how they differ. */
const struct reader *reader_for(const struct key_shape *own, const struct key_shape *primary);
/* False if it gives only the type, so that an equal answer proves nothing. */
bool reader_gives_value(const struct reader *reader);
/* Returns their number. */
size_t reader_words(const struct reader *reader, const char *key,
                    struct slice words[READER_WORDS_MAX]);

/* Whether the reply shows that the node has the key. */
bool reader_shows_key(const struct reader *reader, const redisReply *reply,
                      const struct key_shape *shape);
/* The start of the reply, as text that the caller frees. */
char *reader_excerpt(const redisReply *reply);
/* The work that the reply has made, as so many bytes of a string. */
size_t reader_cost(const redisReply *reply);
