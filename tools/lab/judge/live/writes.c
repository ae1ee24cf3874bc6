#include "tools/lab/judge/live/writes.h"

#include "proto/memory.h"
#include "tools/lab/front/resp.h"

#include <sys/param.h>

enum {
    LIFETIMES_PER_SECOND = 2000
};

struct written_key {
    uint64_t id;
    struct slice name;
};

/* The names lie behind the keys. */
struct open_write {
    struct writes *all;
    struct node *node;
    struct node *primary;
    struct meaning meaning;
    int64_t database;
    int64_t epoch;
    int64_t sent_us; /* 0 until it starts */
    struct position before;
    struct slice shown_key;
    size_t key_count;
    struct written_key keys[];
};

struct open_write *write_new(struct writes *all, struct node *node, int64_t database,
                             const struct meaning *meaning, const struct slice *arguments)
{
    const struct slice *names = arguments + meaning->first_key;
    size_t size = sizeof(struct open_write) + (meaning->key_count + 1) * sizeof(struct written_key);
    size_t names_len = 0;
    for (size_t i = 0; i < meaning->key_count; i++)
        names_len += names[i * meaning->key_step].len;
    struct open_write *write = memory_allocate(size + names_len);
    *write = (struct open_write){all, node, .meaning = *meaning, .database = database,
                                 .shown_key = SLICE("")};
    struct slice shown_key = meaning_shown_key(meaning, arguments);
    char *room = (char *)write + size;
    for (size_t i = 0; i < meaning->key_count; i++) {
        struct slice name = names[i * meaning->key_step];
        write->keys[write->key_count++] =
            (struct written_key){judge_key(database, name), {room, name.len}};
        if (name.data == shown_key.data)
            write->shown_key = write->keys[i].name;
        room = slice_copy_to(room, name);
    }
    if (database == UNKNOWN_DATABASE) {
        write->meaning.effect = EFFECT_CHANGES;
        write->key_count = 0;
    }
    if (meaning->writes_any_key || database == UNKNOWN_DATABASE)
        write->keys[write->key_count++] = (struct written_key){.id = ANY_KEY};
    return write;
}

void write_start(struct open_write *write, int64_t sent_us)
{
    struct inquiries *inquiries = write->all->inquiries;
    struct witnesses *witnesses = inquiries->witnesses;
    for (size_t i = 0; i < write->key_count; i++)
        inquiries_precede_write(inquiries, write->keys[i].id);
    witness_precede_write(witness_of(witnesses, node_primary(write->node)),
                          (write->meaning.flags & COMMAND_HIDES_CHANGE) != 0);
    witnesses->writes_started++;
    for (size_t i = 0; i < write->key_count; i++)
        judge_write_sent(witnesses->judge, write->keys[i].id);
    witnesses->fields_may_expire |= (write->meaning.flags & COMMAND_TIMES_FIELDS) != 0;
    struct node *root = write->node == node_primary(write->node) ? NULL : lab_root_of(write->node);
    write->primary = root != NULL ? root : node_primary(write->node);
    write->before = witness_of(witnesses, write->primary)->position;
    write->epoch = witnesses->epoch;
    write->sent_us = sent_us;
}

static bool starts_with(struct slice bytes, struct slice start)
{
    return bytes.len >= start.len && memcmp(bytes.data, start.data, start.len) == 0;
}

static enum write_outcome outcome_of(const struct open_write *write,
                                     const struct front_reply *reply)
{
    if (reply->fate != REPLY_DELIVERED || starts_with(reply->bytes, SLICE("-UNCONFIRMED")))
        return WRITE_IN_DOUBT;
    if (!starts_with(reply->bytes, SLICE("-")))
        return WRITE_DONE;
    /* A script may fail after it has written. */
    enum command_form form = write->meaning.command->form;
    bool is_script = form == FORM_SCRIPT || form == FORM_SCRIPT_BY_HASH || form == FORM_FUNCTION;
    bool never_ran = starts_with(reply->bytes, SLICE("-NOSCRIPT ")) ||
                     starts_with(reply->bytes, SLICE("-EXECABORT"));
    return is_script && !never_ran ? WRITE_IN_DOUBT : WRITE_REFUSED;
}

static bool has_number_above_zero(struct slice reply)
{
    for (struct resp_item item; resp_take(&reply, &item) == RESP_COMPLETE;)
        if (item.type == ':' && item.text.data[0] > '0')
            return true;
    return false;
}

static enum change change_of(unsigned flags, struct slice reply)
{
    if ((flags & COMMAND_HIDES_CHANGE) != 0)
        return CHANGE_POSSIBLE;
    if ((flags & COMMAND_ALWAYS_CHANGES) != 0 || reply.data[0] == '+')
        return CHANGE_PROVED;
    if ((flags & COMMAND_CHANGES_ABOVE_ZERO) != 0)
        return has_number_above_zero(reply) ? CHANGE_PROVED : CHANGE_NONE;
    struct answer answer = answer_take(&reply);
    return answer_is_blank(&answer) ? CHANGE_NONE : CHANGE_PROVED;
}

static void enter_in_ledger(const struct open_write *write, const char *client,
                            const struct front_reply *reply)
{
    struct inquiries *inquiries = write->all->inquiries;
    struct acknowledged_write *entry = ledger_add(inquiries->witnesses->ledger);
    entry->before = write->before;
    entry->answered_us = reply->at_us;
    entry->primary = write->primary;
    entry->change = change_of(write->meaning.flags, reply->bytes);
    entry->command = write->meaning.command->name;
    entry->node = write->node->name;
    entry->database = write->database;
    *slice_copy_to(entry->client,
                   (struct slice){client, strnlen(client, sizeof entry->client - 1)}) = '\0';
    entry->key_len = write->shown_key.len;
    memcpy(entry->key, write->shown_key.data, MIN(entry->key_len, sizeof entry->key));
    witness_of(inquiries->witnesses, write->primary)->position_is_due = true;
    inquiries->counts->writes++;
}

static void ask_lifetimes(const struct open_write *write, int64_t now_us)
{
    struct witnesses *witnesses = write->all->inquiries->witnesses;
    struct witness *witness = witness_of(witnesses, write->primary);
    for (const struct written_key *key = write->keys; key < write->keys + write->key_count; key++)
        if (key->id != ANY_KEY && budget_allows(&write->all->lifetimes, now_us) &&
            witness_is_ready(witness) && judge_wants_lifetime(witnesses->judge, key->id)) {
            budget_spend(&write->all->lifetimes, now_us, LIFETIMES_PER_SECOND);
            witness_ask_lifetime(witness, write->database, key->name);
        }
}

void write_end(struct open_write *write, const char *client, const struct front_reply *reply)
{
    struct witnesses *witnesses = write->all->inquiries->witnesses;
    if (write->sent_us != 0) {
        witnesses->writes_ended++;
        struct write ended = {{write->sent_us, reply->at_us},
                              outcome_of(write, reply),
                              write->meaning.effect,
                              write->meaning.ttl_ms};
        if (ended.outcome == WRITE_DONE)
            enter_in_ledger(write, client, reply);
        /* A write that a former primary took is lost or not, but no read owes it. */
        if (ended.outcome == WRITE_DONE &&
            (write->epoch != witnesses->epoch || write->primary != node_primary(write->node)))
            ended.outcome = WRITE_IN_DOUBT;
        for (size_t i = 0; i < write->key_count; i++)
            judge_write_ended(witnesses->judge, write->keys[i].id, &ended);
        if (ended.outcome == WRITE_DONE)
            ask_lifetimes(write, reply->at_us);
    }
    free(write);
}

void writes_doubt_all(struct writes *all, int64_t now_us)
{
    struct judge *judge = all->inquiries->witnesses->judge;
    judge_write_sent(judge, ANY_KEY);
    judge_write_ended(judge, ANY_KEY,
                      &(struct write){{now_us, now_us}, WRITE_IN_DOUBT, EFFECT_CHANGES, 0});
}
