/* Changes, put as the commands that have the same effect on a replica that is Redis or Valkey.
 * Such a replica lets nothing expire by itself, so it holds what the store holds. */
#pragma once

#include "node/store/keyspace/date.h"
#include "node/store/keyspace/key.h"
#include "proto/reply.h"

/* Where the commands are written. The last one stays open for more words. */
struct translation {
    struct reply out;
    size_t command_count;
    struct slice placeholder; /* a text that no value has */
    bool may_lack_field_ttls; /* some reader has not said that it has them */
    struct buffer warnings;   /* const char *: each once, in order */

    struct {
        const char *name; /* NULL if none is open */
        size_t at;
        size_t word_count;
        size_t key_at;
        size_t key_len;
        uint64_t notes[3]; /* for the type that wrote it */
    } last;
};

/* Is given a key's CHANGE_CREATE, and the changes inside its value, just after each is made. The
 * key is absent on the replica while the value is empty, and its deadline is seen to elsewhere.
 * After CHANGE_CREATE the value may be ahead of the changes that fill it.
 * False has the whole value sent instead. */
typedef bool translate_fn(struct translation *translation, const struct key_ref *ref,
                          const struct change *change);

/* The name must be a literal. */
void translation_begin(struct translation *translation, const char *name);
/* With a first word, which is mostly the key. */
void translation_begin_on(struct translation *translation, const char *name, struct slice key);
/* Whether the open command has this name, from the same literal, and this first word. */
bool translation_is_at(const struct translation *translation, const char *name, struct slice key);
/* For a command that takes any number of words: goes on with the open one if it can. */
void translation_extend(struct translation *translation, const char *name);
void translation_extend_on(struct translation *translation, const char *name, struct slice key);
/* Puts the commands of another before the open one, which it closes. */
void translation_prepend(struct translation *translation, struct translation *other);
/* Takes the open command back. */
void translation_retract(struct translation *translation);
/* Makes `out` whole. */
void translation_close(struct translation *translation);

/* For the log: says what some replicas cannot hold of a change. The text must be a literal. */
void translation_warn(struct translation *translation, const char *text);
/* An unknown command would have a replica drop the whole transaction, but not inside a script. */
void translation_begin_script(struct translation *translation, const char *script,
                              struct slice key);

static inline void translation_add(struct translation *translation, struct slice word)
{
    reply_bulk(&translation->out, word);
    translation->last.word_count++;
}

static inline void translation_add_integer(struct translation *translation, int64_t number)
{
    reply_bulk_integer(&translation->out, number);
    translation->last.word_count++;
}

/* Redis takes a date of 0 for none, or for an error. */
static inline int64_t translation_date(const struct store *store, int64_t deadline_ms)
{
    int64_t date_ms = date_from_time(store, deadline_ms);
    return date_ms > 0 ? date_ms : 1;
}
