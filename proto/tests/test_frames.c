#include "proto/frame.h"

#include <setjmp.h>

#include <cmocka.h>
#include <endian.h>
#include <xxhash.h>

enum {
    DATABASES = 16
};

static const struct change sample_changes[] = {
    {CHANGE_SET, .key = {"k\0y", 3}, .value = {"value", 5}, .number = 1800000000000},
    {CHANGE_SET, .key = {"", 0}, .number = NO_DEADLINE},
    {CHANGE_CREATE, .database = 15, .key = {"z", 1}, .number = NO_DEADLINE, .detail = TYPE_ZSET},
    {CHANGE_PUT, .database = 15, .key = {"z", 1}, .member = {"m", 1}, .number = INT64_MIN},
    {CHANGE_DELETE, EVENT_EXPIRED, .key = {"z", 1}},
    {CHANGE_SWAP, .database = 3, .detail = 15},
};

static struct buffer encode_changes(const struct change *changes, size_t count)
{
    struct batch_builder builder = {0};
    for (size_t i = 0; i < count; i++)
        batch_add(&builder, &changes[i]);
    struct buffer bytes = {0};
    frame_encode(
        &(struct frame){FRAME_LIVE, .changes = {batch_view(&builder), 77, true, true, {5, 99, -3}}},
        &bytes);
    batch_free(&builder);
    return bytes;
}

/* Why the frame is refused, "incomplete", or "". Frees the bytes. */
static const char *problem_of(struct buffer bytes)
{
    struct frame_decoder decoder = {0};
    struct frame frame;
    size_t size;
    enum frame_status status = frame_decode(&decoder, buffer_slice(&bytes), &frame, &size);
    const char *problem = status == FRAME_INCOMPLETE ? "incomplete" : decoder.problem;
    if (status == FRAME_OK && frame_holds_changes(frame.type))
        problem = batch_check(&frame.changes.batch, DATABASES);
    frame_decoder_free(&decoder);
    buffer_free(&bytes);
    return problem != NULL ? problem : "";
}

static struct buffer encode(struct frame frame)
{
    struct buffer bytes = {0};
    frame_encode(&frame, &bytes);
    return bytes;
}

static struct buffer encode_sample(void)
{
    return encode_changes(sample_changes, COUNT_OF(sample_changes));
}

/* Sets a byte of the header, and mends the header's checksum as README.md defines it. */
static struct buffer with_header_byte(struct buffer bytes, size_t position, char value)
{
    bytes.data[position] = value;
    bytes.data[2] = bytes.data[3] = 0;
    uint16_t check = htole16((uint16_t)XXH3_64bits(bytes.data, FRAME_HEADER_BYTES));
    memcpy(bytes.data + 2, &check, sizeof(check));
    return bytes;
}

static void changes_come_back_as_they_went_in(void **state)
{
    (void)state;
    struct buffer bytes = encode_sample();
    struct frame_decoder decoder = {0};
    struct frame frame;
    size_t size;
    assert_int_equal(frame_decode(&decoder, buffer_slice(&bytes), &frame, &size), FRAME_OK);
    assert_int_equal(size, bytes.len);
    assert_true(frame.changes.offset == 77 && frame.changes.continued);
    assert_true(frame.changes.stamp.epoch == 5 && frame.changes.stamp.time_us == 99);
    assert_null(batch_check(&frame.changes.batch, DATABASES));
    struct batch_reader reader = {.rest = frame.changes.batch};
    struct change read;
    for (size_t i = 0; i < COUNT_OF(sample_changes); i++) {
        const struct change *sent = &sample_changes[i];
        assert_int_equal(batch_read(&reader, &read, 1), 1);
        assert_true(read.kind == sent->kind && read.event == sent->event);
        assert_true(read.database == sent->database && read.detail == sent->detail);
        assert_int_equal(read.number, sent->number);
        assert_true(slice_equal(read.key, sent->key) && slice_equal(read.member, sent->member));
        assert_true(slice_equal(read.value, sent->value));
    }
    assert_int_equal(batch_read(&reader, &read, 1), 0);
    frame_decoder_free(&decoder);
    buffer_free(&bytes);
}

static void every_prefix_is_incomplete_and_every_flipped_bit_is_caught(void **state)
{
    (void)state;
    struct buffer whole = encode_sample();
    for (size_t i = 0; i < whole.len; i++) {
        struct buffer prefix = encode_sample();
        prefix.len = i;
        assert_string_equal(problem_of(prefix), "incomplete");
        for (int bit = 0; bit < 8; bit++) {
            struct buffer flipped = encode_sample();
            flipped.data[i] = (char)(flipped.data[i] ^ (1 << bit));
            assert_string_equal(problem_of(flipped), i < FRAME_HEADER_BYTES
                                                         ? "a frame with a corrupt header"
                                                         : "a frame with a wrong checksum");
        }
    }
    assert_string_equal(problem_of(whole), "");
}

static void unknown_version_type_or_length_is_refused_from_the_header_alone(void **state)
{
    (void)state;
    const struct {
        size_t position;
        char value;
        const char *problem;
    } cases[] = {
        {0, FRAME_VERSION, "incomplete"},
        {0, FRAME_VERSION + 1, "a frame of an unknown version"},
        {1, FRAME_TYPE_COUNT, "a frame of an unknown type"},
        {1, FRAME_ACK, "a frame that is too long"},
        {7, 1, "a frame that is too long"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct buffer header = with_header_byte(encode_sample(), cases[i].position, cases[i].value);
        header.len = FRAME_HEADER_BYTES;
        assert_string_equal(problem_of(header), cases[i].problem);
    }
}

static void values_out_of_range_are_refused_despite_a_good_checksum(void **state)
{
    (void)state;
    const struct frame frames[] = {
        {FRAME_HEARTBEAT, .mark.offset = UINT64_MAX},
        {FRAME_HEARTBEAT, .mark.stamp = {1, -1}},
        {FRAME_PROBE, .probe.asked_us = INT64_MAX},
        {FRAME_ACK, .ack.lag_us = -2},
        {FRAME_HELLO, .hello.port = 65536},
        {FRAME_HELLO, .hello.host = "a\r\nrole:master"},
        {FRAME_WELCOME, .welcome.history.count = 0},
        {FRAME_WELCOME, .welcome.history = {{{1, 9}, {2, 8}}, 2}},
    };
    for (size_t i = 0; i < COUNT_OF(frames); i++)
        assert_string_equal(problem_of(encode(frames[i])), "a malformed frame");
}

static void changes_that_this_node_cannot_apply_are_refused(void **state)
{
    (void)state;
    const struct {
        struct change change;
        const char *problem;
    } cases[] = {
        {{.kind = CHANGE_KIND_COUNT}, "unknown kind"},
        {{CHANGE_DELETE, .event = EVENT_COUNT}, "unknown kind"},
        {{CHANGE_CREATE, .detail = TYPE_COUNT}, "unknown type"},
        {{CHANGE_SET, .database = DATABASES}, "raise 'databases'"},
        {{CHANGE_RENAME, .detail = DATABASES}, "raise 'databases'"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_non_null(strstr(problem_of(encode_changes(&cases[i].change, 1)), cases[i].problem));
}

static void columns_that_disagree_are_refused(void **state)
{
    (void)state;
    struct batch_builder builder = {0};
    for (size_t i = 0; i < COUNT_OF(sample_changes); i++)
        batch_add(&builder, &sample_changes[i]);
    struct batch batch = batch_view(&builder);
    size_t *counts[] = {&batch.count, &batch.length_count, &batch.number_count, &batch.detail_count,
                        &batch.payload.len};
    for (size_t i = 0; i < COUNT_OF(counts); i++) {
        --*counts[i];
        assert_string_equal(problem_of(encode((struct frame){FRAME_CHUNK, .changes.batch = batch})),
                            "a batch whose columns disagree");
        ++*counts[i];
    }
    batch_free(&builder);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(changes_come_back_as_they_went_in),
        cmocka_unit_test(every_prefix_is_incomplete_and_every_flipped_bit_is_caught),
        cmocka_unit_test(unknown_version_type_or_length_is_refused_from_the_header_alone),
        cmocka_unit_test(values_out_of_range_are_refused_despite_a_good_checksum),
        cmocka_unit_test(changes_that_this_node_cannot_apply_are_refused),
        cmocka_unit_test(columns_that_disagree_are_refused),
    };
    return cmocka_run_group_tests_name("frames", tests, NULL, NULL);
}
