#include "replication/history.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

void history_reset(struct history *history, uint64_t id, uint64_t offset)
{
    history->terms[0] = (struct term){id, .start_offset = offset};
    history->count = 1;
    history->written = (struct position){0};
}

void history_branch(struct history *history, uint64_t id, uint64_t offset)
{
    while (history->count > 1 && history_last(history).start_offset >= offset)
        history->count--;
    if (history->count == FRAME_TERMS_MAX)
        memmove(history->terms, history->terms + 1, --history->count * sizeof(struct term));
    history->terms[history->count++] = (struct term){id, .start_offset = offset};
}

struct position history_position(const struct history *history, uint64_t offset)
{
    if (history->count == 0)
        return (struct position){0};
    size_t index = history->count - 1;
    while (index > 0 && history->terms[index].start_offset >= offset)
        index--;
    return (struct position){history->terms[index].id, offset};
}

struct term history_term_of(const struct history *history, struct position position)
{
    if (position.term_id == 0 || history->count == 0)
        return (struct term){0};
    size_t index = history->count - 1;
    while (index > 0 && history->terms[index].id != position.term_id)
        index--;
    return history->terms[index];
}

static bool find_end(const struct history *history, uint64_t id, uint64_t *end_offset)
{
    for (size_t i = 0; i < history->count; i++) {
        if (history->terms[i].id == id) {
            *end_offset = i + 1 < history->count ? history->terms[i + 1].start_offset : UINT64_MAX;
            return true;
        }
    }
    return false;
}

enum history_verdict history_judge(const struct history *history, struct position position)
{
    uint64_t end_offset;
    if (!find_end(history, position.term_id, &end_offset))
        return HISTORY_UNKNOWN;
    return position.offset <= end_offset ? HISTORY_HOLDS : HISTORY_LOST;
}

uint64_t history_common_offset(const struct history *a, const struct history *b)
{
    for (size_t i = a->count; i-- > 0;) {
        uint64_t end_in_a;
        uint64_t end_in_b;
        if (find_end(a, a->terms[i].id, &end_in_a) && find_end(b, a->terms[i].id, &end_in_b))
            return end_in_a < end_in_b ? end_in_a : end_in_b;
    }
    return 0;
}

bool history_is_related(const struct history *a, const struct history *b)
{
    uint64_t end_offset;
    for (size_t i = 0; i < a->count; i++) {
        if (find_end(b, a->terms[i].id, &end_offset))
            return true;
    }
    return false;
}

bool history_has_write(const struct history *history, uint64_t offset, struct position write)
{
    /* Its term may be too old for the list, while no client has written since. */
    return write.term_id == 0 || position_equal(history->written, write) ||
           (write.offset <= offset && history_judge(history, write) == HISTORY_HOLDS);
}

void position_format(struct position position, char token[POSITION_TOKEN_SIZE])
{
    snprintf(token, POSITION_TOKEN_SIZE, "%016" PRIx64 "-%016" PRIx64, position.term_id,
             position.offset);
}

bool position_parse(struct slice token, struct position *position)
{
    char text[POSITION_TOKEN_SIZE];
    if (token.len != POSITION_TOKEN_SIZE - 1)
        return false;
    *slice_copy_to(text, token) = '\0';
    position->term_id = strtoull(text, NULL, 16);
    position->offset = strtoull(text + POSITION_TOKEN_SIZE / 2, NULL, 16);
    position_format(*position, text);
    return slice_equal(token, slice_of(text));
}
