#include "tools/lab/judge/answer.h"

#include "proto/number.h"
#include "tools/lab/front/resp.h"

#include <sys/param.h>
#include <xxhash.h>

enum {
    HYPERLOGLOG_HEADER_BYTES = 16,
    FORMAT_BYTES = 4 /* as "txt:", before a verbatim string */
};

struct digester {
    struct answer answer;
    uint64_t previous;
};

static uint64_t combine(uint64_t first, uint64_t second)
{
    return XXH3_64bits_withSeed(&second, sizeof second, first);
}

static void add_hash(struct digester *digester, uint64_t hash, bool is_blank)
{
    struct answer *answer = &digester->answer;
    answer->in_order = combine(answer->in_order, hash);
    answer->as_members += hash;
    if (answer->values++ % 2 == 1)
        answer->as_pairs += combine(digester->previous, hash);
    answer->blanks += is_blank;
    digester->previous = hash;
}

static void add_nil(struct digester *digester)
{
    add_hash(digester, 1, true);
}

static bool is_hyperloglog(struct slice text)
{
    return text.len > HYPERLOGLOG_HEADER_BYTES &&
           (memcmp(text.data, "HYLL\0\0\0\0", 8) == 0 || memcmp(text.data, "HYLL\1\0\0\0", 8) == 0);
}

static void add_text(struct digester *digester, struct slice text, bool is_number)
{
    /* Each node caches a HyperLogLog's count in its header. */
    if (is_hyperloglog(text))
        text = slice_after(text, HYPERLOGLOG_HEADER_BYTES);
    add_hash(digester, XXH3_64bits(text.data, text.len),
             is_number && slice_equal(text, SLICE("0")));
}

struct answer answer_take(struct slice *bytes)
{
    struct digester digester = {0};
    for (int64_t left = 1; left > 0; left--) {
        struct resp_item item;
        if (resp_take(bytes, &item) != RESP_COMPLETE)
            return (struct answer){.is_error = true};
        left += item.children;
        if (item.type == '-' || item.type == '!')
            digester.answer.is_error = true;
        else if (item.type == '_')
            add_nil(&digester);
        else if (item.type == '=')
            add_text(&digester, slice_after(item.text, MIN(item.text.len, FORMAT_BYTES)), false);
        else if (item.type == '#')
            add_text(&digester, slice_is(item.text, "t") ? SLICE("1") : SLICE("0"), true);
        else if (strchr("*%~>", item.type) == NULL)
            add_text(&digester, item.text, item.type == ':');
    }
    return digester.answer;
}

static void add_reply(struct digester *digester, const redisReply *reply)
{
    char room[NUMBER_TEXT_MAX];
    if (reply == NULL || reply->type == REDIS_REPLY_ERROR)
        digester->answer.is_error = true;
    else if (reply->type == REDIS_REPLY_NIL)
        add_nil(digester);
    else if (reply->type == REDIS_REPLY_INTEGER)
        add_text(digester, number_format_integer(room, reply->integer), true);
    else if (reply->type != REDIS_REPLY_ARRAY)
        add_text(digester, (struct slice){reply->str, reply->len}, false);
    else
        for (size_t i = 0; i < reply->elements; i++)
            add_reply(digester, reply->element[i]);
}

struct answer answer_of_reply(const redisReply *reply)
{
    struct digester digester = {0};
    add_reply(&digester, reply);
    return digester.answer;
}

struct answer answer_of_text(struct slice text)
{
    struct digester digester = {0};
    add_text(&digester, text, false);
    return digester.answer;
}

struct answer answer_of_nil(void)
{
    struct digester digester = {0};
    add_nil(&digester);
    return digester.answer;
}

bool answer_equal(const struct answer *a, const struct answer *b, enum answer_order order)
{
    if (order == ORDER_FIXED)
        return a->in_order == b->in_order;
    return a->as_members == b->as_members &&
           (order == ORDER_OF_MEMBERS_VARIES || a->as_pairs == b->as_pairs);
}
