#include "node/types/call/call.h"
#include "node/types/string/commands.h"
#include "node/types/string/hyperloglog/dense.h"
#include "node/types/string/hyperloglog/estimate.h"
#include "node/types/string/hyperloglog/sparse.h"
#include "node/types/string/string_value.h"

#include <endian.h>
#include <math.h>

enum {
    /* Up to so many elements change a dense string register by register. */
    PATCHED_ELEMENTS_MAX = 64,
    COMPARED_BYTES = 128,
    SELF_TEST_ELEMENTS = 100000,
};

static bool find_recognized(struct call *call, struct slice key, struct key_ref *ref)
{
    return call_find_typed(call, key, TYPE_STRING, ref) &&
           (ref->entry == NULL || hll_is_recognized(entry_value(ref->entry)) ||
            call_fail(call, "WRONGTYPE Key is not a valid HyperLogLog string value."));
}

static bool check_whole(struct call *call, const struct key_ref *ref)
{
    return ref->entry == NULL || hll_is_whole(entry_value(ref->entry)) ||
           call_fail(call, "INVALIDOBJ Corrupted HLL object detected");
}

static const struct hll_header *header_of(const struct key_ref *ref)
{
    return hll_header_of(entry_value(ref->entry));
}

static void load(struct hll *hll, const struct key_ref *ref)
{
    if (ref->entry == NULL)
        hll_init(hll);
    else
        hll_copy(hll, entry_value(ref->entry));
}

static bool is_same_at(struct slice a, struct slice b, size_t offset)
{
    return memcmp(a.data + offset, b.data + offset, COMPARED_BYTES) == 0;
}

/* Sends on only the stretch that differs, where it can. */
static void save(struct key_ref *ref, const struct hll *hll)
{
    struct slice string = hll_string(hll);
    struct slice old = ref->entry != NULL ? entry_value(ref->entry) : SLICE("");
    if (old.len == 0 || old.len > string.len || header_of(ref)->encoding != hll->header.encoding) {
        int64_t deadline_ms = ref->entry != NULL ? entry_deadline(ref->entry) : NO_DEADLINE;
        key_set_string(ref, string, deadline_ms, EVENT_NONE);
        return;
    }
    size_t start = 0;
    while (start + COMPARED_BYTES <= old.len && is_same_at(old, string, start))
        start += COMPARED_BYTES;
    while (string.len <= old.len && string.len >= start + COMPARED_BYTES &&
           is_same_at(old, string, string.len - COMPARED_BYTES))
        string.len -= COMPARED_BYTES;
    string_patch(ref, start, slice_after(string, start), EVENT_NONE);
}

static void save_count(struct key_ref *ref, uint64_t count, enum event event)
{
    count = htole64(count);
    string_patch(ref, offsetof(struct hll_header, count),
                 (struct slice){(const char *)&count, sizeof count}, event);
}

static void announce_change(struct key_ref *ref)
{
    uint64_t count = le64toh(header_of(ref)->count);
    if ((count & HLL_COUNT_STALE) == 0)
        save_count(ref, count | HLL_COUNT_STALE, EVENT_PFADD);
    else
        key_announce(ref, EVENT_PFADD);
}

/* Not inlined, so that a PFADD that changes nothing does not pay for its frame. */
static __attribute__((noinline)) void add_to_copy(const struct call *call, struct key_ref *ref,
                                                  size_t position)
{
    struct hll hll;
    load(&hll, ref);
    for (; position < call->argc; position++)
        hll_raise(&hll, hll_mark_of(call->argv[position]),
                  call->host->config->hll_sparse_max_bytes);
    save(ref, &hll);
}

static bool add_elements(const struct call *call, struct key_ref *ref)
{
    bool is_changed = false;
    for (size_t i = 2; i < call->argc; i++) {
        struct hll_mark mark = hll_mark_of(call->argv[i]);
        struct slice string = entry_value(ref->entry);
        if (hll_register(string, mark.index) >= mark.value)
            continue;
        if (header_of(ref)->encoding == HLL_SPARSE || call->argc - i > PATCHED_ELEMENTS_MAX) {
            add_to_copy(call, ref, i);
            return true;
        }
        struct dense_patch patch = dense_patch_for(hll_body_of(string), mark);
        string_patch(ref, sizeof(struct hll_header) + patch.offset,
                     (struct slice){(const char *)patch.bytes, patch.len}, EVENT_NONE);
        is_changed = true;
    }
    return is_changed;
}

static void cmd_pfadd(struct call *call)
{
    struct key_ref ref;
    if (!find_recognized(call, call->argv[1], &ref) || !check_whole(call, &ref))
        return;
    bool is_changed = ref.entry == NULL;
    if (is_changed)
        add_to_copy(call, &ref, 2);
    else
        is_changed = add_elements(call, &ref);
    if (is_changed)
        announce_change(&ref);
    reply_integer(call->reply, is_changed);
}

static size_t first_register_offset(const struct slice *argv, size_t argc)
{
    return argc > 2 ? sizeof(struct hll_header) + dense_offset_of(hll_mark_of(argv[2]).index) : 0;
}

/* The union of every key of the call. */
static bool merge_keys(struct call *call, struct hll_registers *registers, bool *has_dense)
{
    for (size_t i = 1; i < call->argc; i++) {
        struct key_ref ref;
        if (!find_recognized(call, call->argv[i], &ref) || !check_whole(call, &ref))
            return false;
        if (ref.entry != NULL) {
            hll_merge_into(registers, entry_value(ref.entry));
            *has_dense |= header_of(&ref)->encoding == HLL_DENSE;
        }
    }
    return true;
}

static __attribute__((noinline)) void count_afresh(struct call *call, struct key_ref *ref)
{
    struct hll_registers registers = {0};
    hll_merge_into(&registers, entry_value(ref->entry));
    uint64_t count = estimate_count(&registers);
    /* Only a primary that may write keeps the result. */
    if (call->host->state->may_write)
        save_count(ref, count, EVENT_NONE);
    reply_integer(call->reply, (int64_t)count);
}

static __attribute__((noinline)) void count_union(struct call *call)
{
    struct hll_registers registers = {0};
    bool has_dense = false;
    if (merge_keys(call, &registers, &has_dense))
        reply_integer(call->reply, (int64_t)estimate_count(&registers));
}

static void cmd_pfcount(struct call *call)
{
    struct key_ref ref;
    if (call->argc > 2) {
        count_union(call);
    } else if (find_recognized(call, call->argv[1], &ref)) {
        uint64_t kept = ref.entry != NULL ? le64toh(header_of(&ref)->count) : 0;
        if ((kept & HLL_COUNT_STALE) == 0)
            reply_integer(call->reply, (int64_t)kept);
        else if (check_whole(call, &ref))
            count_afresh(call, &ref);
    }
}

static void cmd_pfmerge(struct call *call)
{
    struct hll_registers registers = {0};
    bool is_dense = false;
    if (!merge_keys(call, &registers, &is_dense))
        return;
    struct key_ref ref = key_find(call->store, call->database, call->argv[1]);
    struct hll hll;
    if (is_dense) {
        hll_init(&hll);
        hll.header = ref.entry != NULL ? *header_of(&ref) : hll.header;
        dense_fill(&hll, &registers);
    } else {
        load(&hll, &ref);
        hll_raise_all(&hll, &registers, call->host->config->hll_sparse_max_bytes);
    }
    save(&ref, &hll);
    announce_change(&ref);
    reply_ok(call->reply);
}

/* False if it was dense already. */
static bool make_dense(struct key_ref *ref)
{
    if (header_of(ref)->encoding == HLL_DENSE)
        return false;
    struct hll hll;
    load(&hll, ref);
    hll_make_dense(&hll);
    save(ref, &hll);
    return true;
}

static void reply_runs(struct reply *reply, struct slice body)
{
    struct buffer text = {0};
    for (size_t offset = 0; offset < body.len;) {
        struct sparse_run run = sparse_read_run(body.data + offset);
        if (run.value > 0)
            buffer_printf(&text, " v:%u,%u", run.value, run.register_count);
        else
            buffer_printf(&text, " %c:%u", run.byte_count == 1 ? 'z' : 'Z', run.register_count);
        offset += run.byte_count;
    }
    reply_bulk(reply, slice_after(buffer_slice(&text), 1));
    buffer_free(&text);
}

static void cmd_pfdebug(struct call *call)
{
    struct slice action = call->argv[1];
    struct key_ref ref;
    if (!find_recognized(call, call->argv[2], &ref) || !check_whole(call, &ref))
        return;
    if (ref.entry == NULL) {
        reply_error(call->reply, "ERR The specified key does not exist");
    } else if (slice_is(action, "encoding")) {
        reply_status(call->reply, header_of(&ref)->encoding == HLL_DENSE ? "dense" : "sparse");
    } else if (slice_is(action, "todense")) {
        reply_integer(call->reply, make_dense(&ref));
    } else if (slice_is(action, "getreg")) {
        make_dense(&ref);
        reply_array(call->reply, HLL_REGISTERS);
        for (unsigned index = 0; index < HLL_REGISTERS; index++)
            reply_integer(call->reply, hll_register(entry_value(ref.entry), index));
    } else if (!slice_is(action, "decode")) {
        reply_errorf(call->reply, "ERR Unknown PFDEBUG subcommand '%.*s'", SLICE_FORMAT(action));
    } else if (header_of(&ref)->encoding == HLL_DENSE) {
        reply_error(call->reply, "ERR HLL encoding is not sparse");
    } else {
        reply_runs(call->reply, hll_body_of(entry_value(ref.entry)));
    }
}

/* At each power of ten, the encoded registers must equal a plain array, and the estimate be near.
 */
static void cmd_pfselftest(struct call *call)
{
    struct hll hll;
    hll_init(&hll);
    struct hll_registers expected = {0};
    for (uint32_t count = 1, checkpoint = 1; count <= SELF_TEST_ELEMENTS; count++) {
        struct hll_mark mark = hll_mark_of((struct slice){(const char *)&count, sizeof count});
        hll_raise(&hll, mark, call->host->config->hll_sparse_max_bytes);
        if (expected.values[mark.index] < mark.value)
            expected.values[mark.index] = mark.value;
        if (count < checkpoint)
            continue;
        checkpoint *= 10;
        struct hll_registers decoded = {0};
        hll_merge_into(&decoded, hll_string(&hll));
        if (memcmp(decoded.values, expected.values, HLL_REGISTERS) != 0 ||
            fabs((double)estimate_count(&decoded) - count) > count * 0.05) {
            reply_errorf(call->reply, "TESTFAILED after %u elements", count);
            return;
        }
    }
    reply_ok(call->reply);
}

static const struct command rows[] = {
    {"pfadd", cmd_pfadd, -2, CMD_WRITE | CMD_GROWS | CMD_FAST, ONE_KEY(KEY_INSERT),
     "key [element [element ...]]", .summary = "Adds elements to a HyperLogLog.",
     .offset_for = first_register_offset},
    {"pfcount", cmd_pfcount, -2, CMD_READ | CMD_MAY_REPLICATE, ALL_KEYS(KEY_READ | KEY_RECODES),
     "key [key ...]",
     .summary = "Estimates how many distinct elements the HyperLogLogs have seen."},
    {"pfmerge",
     cmd_pfmerge,
     -2,
     CMD_WRITE | CMD_GROWS,
     {{1, 1, 1, KEY_READ | KEY_INSERT}, {2, -1, 1, KEY_READ}},
     "destkey [sourcekey [sourcekey ...]]",
     .summary = "Merges HyperLogLogs into one."},
    {"pfdebug",
     cmd_pfdebug,
     3,
     CMD_WRITE | CMD_GROWS | CMD_ADMIN,
     {{2, 2, 1, KEY_READ | KEY_RECODES}},
     "<GETREG|DECODE|ENCODING|TODENSE> key",
     .summary = "Shows the inside of a HyperLogLog."},
    {"pfselftest", cmd_pfselftest, 1, CMD_ADMIN, .summary = "Checks the HyperLogLog code."},
    {0},
};

const struct command_family hyperloglog_commands = {&GROUP_HYPERLOGLOG, rows};
