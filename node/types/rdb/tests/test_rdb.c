/* The RDB codec on the sample files: in pieces, written out again, and damaged. */
#include "node/config/text_file.h"
#include "node/persist/redis/snapshot.h"
#include "node/types/rdb/dump.h"
#include "proto/memory.h"

#include <setjmp.h>

#include <cmocka.h>

enum {
    DATABASES = 4,
    DAMAGES_PER_SAMPLE = 2500,
};

static const char *const SAMPLES[] = {
    "cluster-tests/migration/samples/old-encodings.rdb",
    "cluster-tests/migration/samples/redis-7.4.rdb",
    "cluster-tests/migration/samples/redis-8.8.rdb",
    "cluster-tests/migration/samples/valkey-9.1.rdb",
};

static struct buffer read_sample(size_t index)
{
    struct buffer bytes = {0};
    assert_true(text_file_read(SAMPLES[index], &bytes));
    return bytes;
}

/* Each call gets a block of exactly its size, so that the sanitizers see a read past the end. */
static enum rdb_status load(struct store *store, struct slice file, size_t piece_len)
{
    struct redis_snapshot snapshot;
    redis_snapshot_open(&snapshot, store);
    enum rdb_status status = RDB_INCOMPLETE;
    for (size_t start = 0, end = 0; status == RDB_INCOMPLETE && end < file.len;) {
        end = file.len - end > piece_len ? end + piece_len : file.len;
        char *block = memory_allocate(end - start);
        struct slice rest = {memcpy(block, file.data + start, end - start), end - start};
        status = redis_snapshot_read(&snapshot, &rest);
        start = end - rest.len;
        free(block);
    }
    redis_snapshot_close(&snapshot);
    return status;
}

static void append_record(void *context, struct entry *entry)
{
    const struct rdb_dump *dump = context;
    rdb_write_deadline(dump->writer, entry_deadline(entry));
    assert_true(rdb_dump_slice(&(struct rdb_dump){dump->writer, dump->store, entry, INT64_MIN, true,
                                                  .stop_len = SIZE_MAX}));
}

static struct buffer load_and_write(struct slice file, size_t piece_len)
{
    struct store *store = store_create(DATABASES, 1);
    assert_int_equal(load(store, file, piece_len), RDB_OK);
    assert_true(store_key_count(store) >= 9);
    struct buffer out = {0};
    struct rdb_writer writer = {.out = &out, .version = RDB_VERSION_FIELD_TTLS};
    for (unsigned i = 0; i < DATABASES; i++)
        table_each(&store->databases[i].keys, append_record,
                   &(struct rdb_dump){.writer = &writer, .store = store});
    store_destroy(store);
    return out;
}

static void a_file_reads_the_same_however_it_is_cut_into_pieces(void **state)
{
    (void)state;
    for (size_t i = 0; i < COUNT_OF(SAMPLES); i++) {
        struct buffer file = read_sample(i);
        struct buffer whole = load_and_write(buffer_slice(&file), SIZE_MAX);
        for (size_t piece_len = 1; piece_len < 8; piece_len++) {
            struct buffer pieced = load_and_write(buffer_slice(&file), piece_len);
            assert_true(slice_equal(buffer_slice(&whole), buffer_slice(&pieced)));
            buffer_free(&pieced);
        }
        buffer_free(&whole);
        buffer_free(&file);
    }
}

static void a_changed_bit_is_always_found(void **state)
{
    (void)state;
    struct buffer file = read_sample(2);
    struct store *store = store_create(DATABASES, 1);
    for (size_t at = SLICE("REDIS0014").len; at < file.len; at++) {
        struct store *staging = store_create_staging(store);
        file.data[at] ^= (char)(1 << at % 8);
        assert_int_not_equal(load(staging, buffer_slice(&file), SIZE_MAX), RDB_OK);
        file.data[at] ^= (char)(1 << at % 8);
        store_destroy(staging);
    }
    store_destroy(store);
    buffer_free(&file);
}

static void assert_payload_restores(void *store, struct entry *entry)
{
    struct buffer bytes = {0};
    struct rdb_payload payload;
    rdb_dump_payload(&bytes, store, entry, INT64_MIN);
    assert_true(rdb_open_payload(buffer_slice(&bytes), &payload));
    struct rdb_builder builder = {key_find_stored(store, 0, SLICE("")), .deadline_ms = NO_DEADLINE};
    const char *problem = rdb_check(&builder, payload);
    if (problem != NULL)
        fail_msg("its own payload has %s", problem);
    buffer_free(&bytes);
}

static void damage(struct buffer *file, struct random *random)
{
    static const uint8_t edges[] = {0, 1, 0x3f, 0x40, 0x7f, 0x80, 0x81, 0xc3, 0xf0, 0xfe, 0xff};
    uint64_t bits = random_next(random);
    char *byte = &file->data[(bits >> 16) % (file->len - sizeof(uint64_t))];
    if (bits % 3 == 0)
        *byte = (char)edges[(bits >> 8) % COUNT_OF(edges)];
    else
        *byte = (char)(bits % 3 == 1 ? *byte + (int)(bits >> 8 & 3) - 2 : (int)(bits >> 8 & 0xff));
}

static void damage_without_a_checksum_is_refused_or_gives_sound_values(void **state)
{
    (void)state;
    struct random random = {1};
    size_t loaded_count = 0;
    for (size_t i = 0; i < COUNT_OF(SAMPLES); i++) {
        struct buffer sample = read_sample(i);
        memset(sample.data + sample.len - sizeof(uint64_t), 0, sizeof(uint64_t));
        struct store *store = store_create(DATABASES, 1);
        for (size_t round = 0; round < DAMAGES_PER_SAMPLE; round++) {
            struct buffer file = {0};
            buffer_append(&file, buffer_slice(&sample));
            for (size_t left = 1 + round % 3; left > 0; left--)
                damage(&file, &random);
            struct store *staging = store_create_staging(store);
            bool has_loaded = load(staging, buffer_slice(&file), SIZE_MAX) == RDB_OK;
            for (unsigned database = 0; has_loaded && database < DATABASES; database++)
                table_each(&staging->databases[database].keys, assert_payload_restores, store);
            loaded_count += has_loaded;
            store_destroy(staging);
            buffer_free(&file);
        }
        store_destroy(store);
        buffer_free(&sample);
    }
    assert_in_range(loaded_count, DAMAGES_PER_SAMPLE / 4, 3 * DAMAGES_PER_SAMPLE);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_file_reads_the_same_however_it_is_cut_into_pieces),
        cmocka_unit_test(a_changed_bit_is_always_found),
        cmocka_unit_test(damage_without_a_checksum_is_refused_or_gives_sound_values),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
