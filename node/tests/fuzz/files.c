/* Stored files: lapse's own, and those of Redis. RESTORE reads values as RDB files do. */
#include "node/persist/aof/reader.h"
#include "node/persist/disk/format.h"
#include "node/persist/redis/import.h"
#include "node/store/keyspace/expiry.h"
#include "node/tests/fuzz/fuzz.h"
#include "node/types/rdb/build.h"

#include <unistd.h>

typedef enum load_status load_fn(struct fixture *fixture, const char *path, struct store *staging);

static void use_and_let_expire(struct fixture *fixture)
{
    use_every_key(fixture->engine);
    fixture->store->now_ms = INT64_C(1) << 46;
    while (expiry_step(fixture->store))
        continue;
}

static void load_and_use(struct slice bytes, load_fn *load)
{
    struct subject subject;
    subject_open(&subject);
    struct fixture *fixture = subject.fixture;
    char path[MEMORY_PATH_SIZE];
    int descriptor = memory_file(bytes, path);
    struct store *staging = store_create_staging(fixture->store);
    bool has_failed = load(fixture, path, staging) == LOAD_FAILED;
    assert(!has_failed || fixture->text.len > 0);
    if (has_failed) {
        store_destroy(staging);
    } else {
        store_adopt(fixture->store, staging);
        use_and_let_expire(fixture);
    }
    close(descriptor);
    subject_close(&subject);
}

static enum load_status load_own(struct fixture *fixture, const char *path, struct store *staging)
{
    struct disk disk = {&system_disk_ops, NULL};
    struct reader reader;
    enum load_status status =
        reader_open(&reader, &disk, path, staging, &fixture->text) ? LOAD_MORE : LOAD_FAILED;
    while (status == LOAD_MORE)
        status = reader_step(&reader, &fixture->text);
    reader_close(&reader);
    return status;
}

int fuzz_files(const uint8_t *data, size_t size)
{
    struct slice input = {(const char *)data, size};
    size_t header_len = size < FORMAT_HEADER_BYTES ? size : FORMAT_HEADER_BYTES;
    struct buffer file = frames_resealed(slice_after(input, header_len));
    buffer_insert(&file, 0, (struct slice){input.data, header_len});
    load_and_use(buffer_slice(&file), load_own);
    buffer_free(&file);
    return 0;
}

static enum load_status load_foreign(struct fixture *fixture, const char *path,
                                     struct store *staging)
{
    struct import *import = import_open_path(staging, &fixture->config, NULL, path, &fixture->text);
    if (import == NULL)
        return LOAD_FAILED;
    enum load_status status = LOAD_MORE;
    while (status == LOAD_MORE)
        status = import_step(import, &fixture->text);
    import_close(import);
    return status;
}

/* What RESTORE takes, DUMP must give in a form that RESTORE takes again. */
static void restore_and_use(struct slice body)
{
    struct subject subject;
    subject_open(&subject);
    struct store *store = subject.fixture->store;
    struct rdb_builder builder = {.ref = key_find(store, 0, SLICE("k")),
                                  .deadline_ms = NO_DEADLINE};
    if (rdb_restore(&builder, (struct rdb_payload){body, RDB_VERSION_REDIS_MAX}) == NULL) {
        const char *reply = fixture_run(subject.fixture, &subject.fixture->client,
                                        "EVAL \"local d = redis.call('DUMP', 'k') "
                                        "return d and redis.call('RESTORE', 'again', 0, d)\" 0");
        assert(reply[0] != '-' || strstr(reply, "memory") != NULL);
        use_and_let_expire(subject.fixture);
    }
    subject_close(&subject);
}

int fuzz_rdb(const uint8_t *data, size_t size)
{
    struct slice input = {(const char *)data, size};
    if (rdb_is_file(input) || (size > 0 && data[0] == '*'))
        load_and_use(input, load_foreign);
    else
        restore_and_use(input);
    return 0;
}
