#include "proto/member_report.h"
#include "proto/shard_record.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

static const char RECORD[] =
    "{\"format\":1,\"cluster\":\"ff0c3a1e5b7d2468\",\"epoch\":7,\"primary\":\"::1:6380\","
    "\"members\":[{\"name\":\"a\\\"b:6379\",\"id\":\"0000000000000001\",\"in_sync\":false},"
    "{\"name\":\"::1:6380\",\"id\":\"5d1e0b7a93c4f286\",\"in_sync\":true}],"
    "\"slots\":[[0,5460],[16383,16383]],\"promoted\":3}";

static void a_record_is_written_as_it_was_read(void **state)
{
    (void)state;
    struct shard_record record;
    struct buffer text = {0};
    assert_true(record_decode(slice_of(RECORD), &record, &text));
    assert_true(record.cluster_id == UINT64_C(0xff0c3a1e5b7d2468));
    assert_string_equal(record_primary(&record)->name, "::1:6380");
    assert_false(record_find_member(&record, SLICE("a\"b:6379"))->is_in_sync);
    assert_null(record_find_member(&record, SLICE("::1:638")));
    assert_int_equal(slot_set_count(&record.slots), 5462);

    struct shard_record copy = record_copy(&record);
    record_free(&record);
    record_encode(&copy, &text);
    assert_true(slice_equal(buffer_slice(&text), slice_of(RECORD)));
    record_free(&copy);
    buffer_free(&text);
}

static void each_fault_of_a_record_is_named(void **state)
{
    (void)state;
    static const char *const FAULTS[][3] = {
        {"{\"format\"", "\"format\"", "not JSON"},
        {"\"promoted\"", "\"epoch\"", "not JSON"},
        {"\"format\":1,", "", "no format number"},
        {"\"format\":1", "\"format\":2", "this version"},
        {"\"epoch\":7", "\"epoch\":\"7\"", "it lacks"},
        {"\"epoch\":7", "\"epoch\":0", "epoch is out of range"},
        {"\"promoted\":3", "\"promoted\":8", "last promotion"},
        {"ff0c", "ff0", "cluster id"},
        {"5d1e", "5d1g", "member's id"},
        {"a\\\"b:6379", "a b:6379", "not host:port"},
        {"a\\\"b:6379", "a,b:6379", "not host:port"},
        {"a\\\"b:6379", "a:65536", "not host:port"},
        {"a\\\"b:6379", ":1", "not host:port"},
        {"a\\\"b:6379", "::1:6380", "two members"},
        {",\"in_sync\":false", "", "a member lacks"},
        {"true", "false", "its primary"},
        {"::1:6380", "c:1", "its primary"},
        {"16383,16383", "5460,5461", "ascending"},
        {"16383,16383", "16383,16384", "ascending"},
        {"[[0,5460],[16383,16383]]", "7", "not a list"},
    };
    for (size_t i = 0; i < COUNT_OF(FAULTS); i++) {
        const char *place = strstr(RECORD, FAULTS[i][0]);
        struct buffer json = {0};
        struct buffer error = {0};
        struct shard_record record;
        buffer_printf(&json, "%.*s%s%s", (int)(place - RECORD), RECORD, FAULTS[i][1],
                      place + strlen(FAULTS[i][0]));
        assert_false(record_decode(buffer_slice(&json), &record, &error));
        if (strstr(error.data, FAULTS[i][2]) == NULL)
            fail_msg("%s: %s", json.data, error.data);
        buffer_free(&json);
        buffer_free(&error);
    }
}

static void a_name_fits_an_address(void **state)
{
    (void)state;
    struct buffer name = {0};
    struct slice host;
    int port;
    buffer_printf(&name, "%0256d:1", 0);
    assert_false(member_name_split(buffer_slice(&name), &host, &port));
    assert_true(member_name_split(slice_after(buffer_slice(&name), 1), &host, &port));
    assert_int_equal(host.len, 255);
    assert_int_equal(port, 1);
    buffer_free(&name);
}

static void a_report_is_read_as_it_was_written(void **state)
{
    (void)state;
    struct member_report report = {UINT64_MAX,           2,
                                   .has_data = true,     .is_stopping = true,
                                   .epoch = 5,           .data_epoch = 4,
                                   .offset = 1ULL << 40, .priority = 9};
    struct member_report read;
    struct buffer json = {0};
    report_encode(&report, &json);
    assert_true(report_decode(buffer_slice(&json), &read));
    assert_true(report_equal(&report, &read));
    read.offset++;
    assert_false(report_equal(&report, &read));
    assert_false(report_decode((struct slice){json.data, json.len - 1}, &read));
    assert_false(report_decode(SLICE("{\"id\":1}"), &read));
    buffer_free(&json);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_record_is_written_as_it_was_read),
        cmocka_unit_test(each_fault_of_a_record_is_named),
        cmocka_unit_test(a_name_fits_an_address),
        cmocka_unit_test(a_report_is_read_as_it_was_written),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
