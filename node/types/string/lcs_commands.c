/* The longest common subsequence of two strings, by the bit-parallel method of Crochemore et al. */
#include "node/types/call/call.h"
#include "node/types/string/commands.h"
#include "proto/memory.h"

struct lcs_options {
    bool wants_length;
    bool wants_ranges;
    bool with_range_lengths;
    int64_t range_len_min;
};

/* A row for each prefix of the first string. A clear bit marks a byte of the second string that
 * makes the common subsequence one longer. */
struct lcs_rows {
    uint64_t *words;
    size_t row_words;
};

static struct lcs_rows compute_rows(struct slice first, struct slice second)
{
    size_t width = second.len / 64 + 1;
    uint64_t *places = memory_zeroed(256 * width, sizeof *places);
    for (size_t j = 0; j < second.len; j++)
        places[(uint8_t)second.data[j] * width + j / 64] |= UINT64_C(1) << j % 64;

    uint64_t *words = memory_allocate((first.len + 1) * width * sizeof *words);
    memset(words, 0xff, width * sizeof *words);
    for (size_t i = 0; i < first.len; i++) {
        const uint64_t *above = words + i * width;
        const uint64_t *matches = places + (uint8_t)first.data[i] * width;
        unsigned __int128 sum = 0;
        for (size_t w = 0; w < width; w++) {
            sum = (sum >> 64) + above[w] + (above[w] & matches[w]);
            words[(i + 1) * width + w] = (uint64_t)sum | (above[w] & ~matches[w]);
        }
    }
    free(places);
    return (struct lcs_rows){words, width};
}

static bool lengthens(struct lcs_rows rows, size_t first_len, size_t second_index)
{
    return (rows.words[first_len * rows.row_words + second_index / 64] >> second_index % 64 & 1) ==
           0;
}

static void reply_range(struct reply *reply, size_t start, size_t len)
{
    reply_array(reply, 2);
    reply_integer(reply, (int64_t)start);
    reply_integer(reply, (int64_t)(start + len - 1));
}

/* Goes back from the ends, and fills room from its end. Writes the ranges if they are wanted. */
static struct slice trace_back(struct reply *reply, const struct lcs_options *options,
                               struct slice first, struct slice second, char *room_end)
{
    struct lcs_rows rows = compute_rows(first, second);
    size_t mark = reply->bytes.len, range_count = 0, len = 0;
    for (size_t i = first.len, j = second.len; i > 0 && j > 0;) {
        size_t run = 0;
        for (; i > 0 && j > 0 && first.data[i - 1] == second.data[j - 1]; i--, j--, run++)
            *(room_end - ++len) = first.data[i - 1];
        if (run == 0) {
            *(lengthens(rows, i, j - 1) ? &i : &j) -= 1;
        } else if (options->wants_ranges && (int64_t)run >= options->range_len_min) {
            reply_array(reply, 2 + options->with_range_lengths);
            reply_range(reply, i, run);
            reply_range(reply, j, run);
            if (options->with_range_lengths)
                reply_integer(reply, (int64_t)run);
            range_count++;
        }
    }
    if (options->wants_ranges)
        reply_aggregate_at(reply, mark, AGGREGATE_ARRAY, range_count);
    free(rows.words);
    return (struct slice){room_end - len, len};
}

static bool read_options(struct call *call, struct lcs_options *options)
{
    for (size_t i = 3; i < call->argc; i++) {
        if (slice_is(call->argv[i], "idx"))
            options->wants_ranges = true;
        else if (slice_is(call->argv[i], "len"))
            options->wants_length = true;
        else if (slice_is(call->argv[i], "withmatchlen"))
            options->with_range_lengths = true;
        else if (!slice_is(call->argv[i], "minmatchlen") || i + 1 == call->argc)
            return call_fail(call, ERR_SYNTAX);
        else if (!call_integer(call, ++i, &options->range_len_min))
            return false;
    }
    return !options->wants_ranges || !options->wants_length ||
           call_fail(call, "ERR If you want both the length and indexes, please just use IDX.");
}

static bool find_string(struct call *call, size_t position, struct slice *string)
{
    const struct entry *entry = call_find(call, call->argv[position]).entry;
    if (entry != NULL && entry->type != TYPE_STRING)
        return call_fail(call, "ERR The specified keys must contain string values");
    *string = entry != NULL ? entry_value(entry) : SLICE("");
    return true;
}

static void cmd_lcs(struct call *call)
{
    struct slice first = {0}, second = {0};
    struct lcs_options options = {0};
    if (!find_string(call, 1, &first) || !find_string(call, 2, &second) ||
        !read_options(call, &options))
        return;
    /* The rows, and the places of each byte value. */
    if ((first.len + 257) * (second.len / 64 + 1) * 8 > call->host->config->proto_max_bulk_len) {
        reply_error(call->reply, "ERR Insufficient memory, transient memory for LCS exceeds "
                                 "proto-max-bulk-len");
        return;
    }
    struct reply *reply = call->reply;
    if (options.wants_ranges) {
        reply_map(reply, 2);
        reply_text(reply, "matches");
    }
    size_t room_len = first.len < second.len ? first.len : second.len;
    char *room = memory_allocate(room_len + 1);
    struct slice common = trace_back(reply, &options, first, second, room + room_len);
    if (options.wants_ranges)
        reply_text(reply, "len");
    if (options.wants_ranges || options.wants_length)
        reply_integer(reply, (int64_t)common.len);
    else
        reply_bulk(reply, common);
    free(room);
}

// clang-format off
static const struct command rows[] = {
    {"lcs", cmd_lcs, -3, CMD_READ, {{1, 2, 1, KEY_READ}},
     .syntax = "key1 key2 [LEN] [IDX] [MINMATCHLEN min-match-len] [WITHMATCHLEN]",
     .summary = "Finds the longest common subsequence of two strings."},
    {0},
};
// clang-format on

const struct command_family lcs_commands = {&GROUP_STRING, rows};
