#include "node/migration/command_log.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    OFFSET_MARKS_MAX = 4096,
    KEPT_BYTES = 1 << 20,
    /* A replica keeps the dates that it was given. A smaller error is not worth a full sync. */
    DATE_ERROR_MAX_MS = 1000,
};

struct offset_mark {
    uint64_t offset;
    uint64_t own_offset;
};

void command_log_open(struct command_log *commands, struct store *store,
                      struct replication *replication)
{
    *commands = (struct command_log){.is_open = true,
                                     .generation = store->generation,
                                     .reveal_count = store->reveal_count,
                                     .date_offset_ms = store->date_offset_ms};
    for (size_t at = 0; at < REDIS_ID_LEN; at += 8)
        snprintf(commands->id + at, 9, "%08" PRIx32, (uint32_t)replication_random_id(replication));
    /* The id is public, and the tables' seed is not. */
    snprintf(commands->placeholder, sizeof commands->placeholder, "lapse-removed-%016" PRIx64,
             table_hash(&store->functions, slice_of(commands->id)));
    translator_init(&commands->translator, store, slice_of(commands->placeholder));
    change_log_reset(&commands->log, replication_offset(replication));
    command_log_seal(commands, replication_offset(replication));
}

void command_log_close(struct command_log *commands)
{
    change_log_reset(&commands->log, 0);
    translator_free(&commands->translator);
    buffer_free(&commands->marks);
    *commands = (struct command_log){0};
}

const char *command_log_fault(const struct command_log *commands)
{
    const struct store *store = commands->translator.store;
    if (store->generation != commands->generation)
        return "this node has new data";
    if (store->reveal_count != commands->reveal_count)
        return "this shard has taken over slots, with their keys";
    if (llabs(store->date_offset_ms - commands->date_offset_ms) > DATE_ERROR_MAX_MS)
        return "the primary's clock has changed, and with it the dates of all deadlines";
    return NULL;
}

void command_log_flush(struct command_log *commands)
{
    change_log_append(&commands->log, translator_take(&commands->translator));
    struct buffer *bytes = &commands->translator.translation.out.bytes;
    if (bytes->capacity > KEPT_BYTES)
        buffer_free(bytes);
}

/* Drops every other one of the older half, so a reader that lags is only judged more coarsely. */
static void thin_out(struct buffer *buffer)
{
    struct offset_mark *marks = BUFFER_ITEMS(buffer, struct offset_mark);
    size_t kept = 0;
    for (size_t i = 0; i < OFFSET_MARKS_MAX; i += i < OFFSET_MARKS_MAX / 2 ? 2 : 1)
        marks[kept++] = marks[i];
    buffer->len = kept * sizeof *marks;
}

void command_log_seal(struct command_log *commands, uint64_t own_offset)
{
    translator_end_unit(&commands->translator);
    command_log_flush(commands);
    struct offset_mark *marks = BUFFER_ITEMS(&commands->marks, struct offset_mark);
    size_t count = BUFFER_COUNT(&commands->marks, struct offset_mark);
    if (count > 0 && marks[count - 1].own_offset == own_offset)
        return;
    if (count > 0 && marks[count - 1].offset == commands->log.end)
        commands->marks.len -= sizeof *marks;
    else if (count == OFFSET_MARKS_MAX)
        thin_out(&commands->marks);
    *BUFFER_PUSH(&commands->marks, struct offset_mark) =
        (struct offset_mark){commands->log.end, own_offset};
}

void command_log_add(struct command_log *commands, const struct slice *words, size_t count)
{
    reply_bulks(&commands->translator.translation.out, words, count);
    command_log_flush(commands);
}

bool command_log_own_offset(const struct command_log *commands, uint64_t offset,
                            uint64_t *own_offset)
{
    const struct offset_mark *marks = BUFFER_ITEMS(&commands->marks, struct offset_mark);
    size_t passed = 0;
    for (size_t end = BUFFER_COUNT(&commands->marks, struct offset_mark); passed < end;) {
        size_t middle = passed + (end - passed) / 2;
        if (marks[middle].offset <= offset)
            passed = middle + 1;
        else
            end = middle;
    }
    if (passed > 0)
        *own_offset = marks[passed - 1].own_offset;
    return passed > 0;
}

size_t command_log_memory(const struct command_log *commands)
{
    return change_log_memory(&commands->log) + commands->marks.capacity +
           commands->translator.translation.out.bytes.capacity;
}
