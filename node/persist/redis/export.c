#include "node/persist/redis/export.h"

#include "node/persist/data_file.h"
#include "node/store/keyspace/date.h"
#include "node/store/keyspace/key.h"
#include "node/types/rdb/dump.h"

#include <sys/param.h>

enum {
    WRITE_LEN = 1 << 20
};

struct exporting {
    const struct store *store;
    struct data_file file;
    struct buffer out;
    struct rdb_writer writer;
    uint64_t checksum;
    size_t key_count;
    int error;
};

static void raise_version(void *context, struct entry *entry)
{
    struct exporting *job = context;
    if (!key_is_expired(entry, job->store->now_ms))
        job->writer.version =
            MAX(job->writer.version, rdb_version_needed(entry, job->store->now_ms));
}

static void choose_version(struct exporting *job, const struct store *store,
                           enum export_dialect dialect)
{
    enum rdb_version *version = &job->writer.version;
    *version = store->functions.count > 0 ? RDB_VERSION_FUNCTIONS : RDB_VERSION_PLAIN;
    for (unsigned i = 0; i < store->database_count; i++)
        table_each(&store->databases[i].keys, raise_version, job);
    if (dialect == EXPORT_VALKEY && *version == RDB_VERSION_FIELD_TTLS)
        *version = RDB_VERSION_VALKEY;
}

static void flush(struct exporting *job)
{
    job->checksum = rdb_checksum(job->checksum, buffer_slice(&job->out));
    if (job->error == 0)
        job->error = data_file_append(&job->file, buffer_slice(&job->out));
    job->out.len = 0;
}

static void write_library(void *context, struct entry *library)
{
    rdb_write_function(&((struct exporting *)context)->writer, entry_value(library));
}

static void write_key(void *context, struct entry *entry)
{
    struct exporting *job = context;
    if (job->error != 0 || key_is_expired(entry, job->store->now_ms))
        return;
    if (entry->has_deadline)
        rdb_write_deadline(&job->writer, date_from_time(job->store, entry_deadline(entry)));
    rdb_dump_record(&job->writer, job->store, entry, job->store->now_ms);
    job->key_count++;
    if (job->out.len >= WRITE_LEN)
        flush(job);
}

static void write_all(struct exporting *job, const struct store *store)
{
    struct rdb_writer *writer = &job->writer;
    rdb_write_header(writer);
    rdb_write_note(writer, SLICE("lapse-ver"), SLICE(LAPSE_VERSION));
    table_each(&store->functions, write_library, job);
    for (unsigned i = 0; i < store->database_count; i++) {
        const struct database *database = &store->databases[i];
        if (database->keys.count > 0)
            rdb_write_database(writer, i, database->keys.count, database->deadline_count);
        table_each(&database->keys, write_key, job);
    }
    rdb_write_end(writer, job->checksum);
    flush(job);
}

static const char *readers_of(enum rdb_version version)
{
    switch (version) {
    case RDB_VERSION_PLAIN:
        return "Redis 5 and later, and Valkey";
    case RDB_VERSION_FUNCTIONS:
        return "Redis 7.0 and later, and Valkey";
    case RDB_VERSION_VALKEY:
        return "Valkey 9 and later";
    default:
        return "Redis 7.4 and later. For Valkey, use --export-valkey-rdb";
    }
}

bool export_rdb(const struct store *store, const char *path, enum export_dialect dialect,
                struct buffer *report)
{
    struct exporting job = {.store = store, .writer = {&job.out, .compresses = true}};
    struct disk disk = {&system_disk_ops, NULL};
    data_file_init(&job.file, &disk, path, 0);
    choose_version(&job, store, dialect);
    write_all(&job, store);
    if (job.error == 0)
        job.error = data_file_publish(&job.file);
    data_file_close(&job.file);
    data_file_free(&job.file);
    buffer_free(&job.out);
    if (job.error != 0)
        buffer_printf(report, "Cannot write %s: %s", path, strerror(job.error));
    else
        buffer_printf(report, "Wrote %zu keys to %s, for %s", job.key_count, path,
                      readers_of(job.writer.version));
    return job.error == 0;
}
