#include "node/types/descriptor/descriptor.h"
#include "node/types/string/commands.h"
#include "node/types/string/rdb.h"
#include "node/types/string/string_value.h"
#include "node/types/string/translate.h"
#include "proto/number.h"

enum {
    EMBEDDED_LEN_MAX = 44,
    WALK_PIECE_BYTES = 64 * 1024
};

/* There is one encoding. These are the names that Redis would give to the same value. */
static const char *string_encoding(const struct entry *entry)
{
    int64_t integer;
    if (number_parse_integer(entry_value(entry), &integer))
        return "int";
    return entry_value(entry).len <= EMBEDDED_LEN_MAX ? "embstr" : "raw";
}

static bool string_apply(struct key_ref *ref, const struct change *change)
{
    if (change->kind != CHANGE_PATCH || change->number < 0 ||
        (size_t)change->number + change->value.len > STRING_LEN_MAX)
        return false;
    string_patch(ref, (size_t)change->number, change->value, change->event);
    return true;
}

static void send_piece(struct walk_sink *sink, struct slice string, size_t offset, size_t len)
{
    walk_send(sink, (struct change){.kind = CHANGE_PATCH,
                                    .value = {string.data + offset, len},
                                    .number = (int64_t)offset});
}

/* Unlike a collection, a string starts its own copy, and a short one is a single change. */
static bool string_walk(const struct entry *entry, struct value_cursor *cursor,
                        struct walk_sink *sink)
{
    struct slice string = entry_value(entry);
    uint64_t *sent_len = &cursor->position[0];
    do {
        size_t left = string.len - *sent_len;
        size_t len = left < WALK_PIECE_BYTES ? left : WALK_PIECE_BYTES;
        if (*sent_len > 0) {
            send_piece(sink, string, *sent_len, len);
        } else {
            walk_send(sink, (struct change){.kind = CHANGE_SET,
                                            .value = {string.data, len},
                                            .number = entry_deadline(entry)});
            /* The last byte early, so that the receiver grows its copy only once. */
            if (len < left)
                send_piece(sink, string, string.len - 1, 1);
        }
        *sent_len += len;
    } while (*sent_len < string.len && sink->bytes_left > 0);
    return *sent_len == string.len;
}

const struct command_group GROUP_STRING = {"string", "string", .argument_overhead_bytes = 8};
const struct command_group GROUP_BITMAP = {"bitmap", .category = "bitmap"};
const struct command_group GROUP_HYPERLOGLOG = {"hyperloglog", .category = "hyperloglog"};

static const struct command_family *const FAMILIES[] = {
    &string_commands,          &bitfield_commands,   &bitmap_commands,
    &bounded_counter_commands, &comparison_commands, &counter_commands,
    &hyperloglog_commands,     &lcs_commands,        NULL,
};

const struct type_descriptor string_type = {
    .ops =
        {
            .name = "string",
            .encoding = string_encoding,
            .apply = string_apply,
            .walk = string_walk,
        },
    .rdb = &string_rdb_form,
    .families = FAMILIES,
    .translate = string_translate,
};
