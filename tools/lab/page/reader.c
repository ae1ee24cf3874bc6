#include "tools/lab/page/reader.h"

#include "proto/memory.h"
#include "tools/common/text.h"
#include "tools/lab/base/output.h"

enum {
    TEXT_BYTES_MAX = 240,
    ELEMENT_COST = 500
};

/* The key is the second word. */
struct reader {
    const char *type;
    size_t count;
    const char *words[READER_WORDS_MAX];
    bool may_be_empty;
};

static const struct reader readers[] = {
    {"string", 2, .words = {"GET"}},
    {"hash", 2, .words = {"HGETALL"}},
    {"set", 2, .words = {"SMEMBERS"}},
    {"list", 4, .words = {"LRANGE", NULL, "0", "-1"}},
    {"zset", 5, .words = {"ZRANGE", NULL, "0", "-1", "WITHSCORES"}},
    {"stream", 4, {"XRANGE", NULL, "-", "+"}, .may_be_empty = true},
};

static const struct reader type_reader = {.count = 2, .words = {"TYPE"}};

static bool names_a_type(const redisReply *reply)
{
    return reply->type == REDIS_REPLY_STATUS && strcmp(reply->str, "none") != 0;
}

void key_shape_learn(struct key_shape *shape, const redisReply *reply)
{
    shape->exists = reply != NULL && names_a_type(reply);
    if (!shape->exists)
        return;
    shape->reader = &type_reader;
    for (size_t i = 0; i < COUNT_OF(readers); i++)
        if (strcmp(reply->str, readers[i].type) == 0)
            shape->reader = &readers[i];
}

const struct reader *reader_for(const struct key_shape *own, const struct key_shape *primary)
{
    const struct key_shape *holder = own->exists || primary->reader == NULL ? own : primary;
    bool differs_in_type = own->exists && primary->exists && own->reader != primary->reader;
    bool differs_unseen = own->exists != primary->exists && holder->is_empty;
    if (differs_in_type || differs_unseen)
        return &type_reader;
    return holder->reader != NULL ? holder->reader : readers;
}

bool reader_gives_value(const struct reader *reader)
{
    return reader != &type_reader;
}

size_t reader_words(const struct reader *reader, const char *key,
                    struct slice words[READER_WORDS_MAX])
{
    for (size_t i = 0; i < reader->count; i++)
        words[i] = slice_of(i == 1 ? key : reader->words[i]);
    return reader->count;
}

/* The type has changed since the node was last asked for it. */
static bool is_wrong_type(const redisReply *reply)
{
    return reply->type == REDIS_REPLY_ERROR && strncmp(reply->str, "WRONGTYPE ", 10) == 0;
}

bool reader_shows_key(const struct reader *reader, const redisReply *reply,
                      const struct key_shape *shape)
{
    if (reply->type == REDIS_REPLY_ARRAY)
        return reply->elements > 0 || (reader->may_be_empty && shape->exists);
    return reply->type == REDIS_REPLY_STRING || names_a_type(reply) || is_wrong_type(reply);
}

char *reader_excerpt(const redisReply *reply)
{
    struct buffer whole = {0}, excerpt = {0};
    if (is_wrong_type(reply))
        buffer_append(&whole, SLICE("(another type)"));
    else if (reply->type == REDIS_REPLY_STATUS)
        buffer_printf(&whole, "(a %s)", reply->str);
    else if (reply->str == NULL)
        text_append_reply(&whole, reply);
    append_shortened(&excerpt,
                     whole.len > 0 ? buffer_slice(&whole) : (struct slice){reply->str, reply->len},
                     TEXT_BYTES_MAX);
    char *text = memory_copy_text(slice_of(text_of(&excerpt)));
    buffer_free(&whole);
    buffer_free(&excerpt);
    return text;
}

size_t reader_cost(const redisReply *reply)
{
    size_t cost = reply->len;
    for (size_t i = 0; i < reply->elements; i++)
        cost += ELEMENT_COST + reader_cost(reply->element[i]);
    return cost;
}
