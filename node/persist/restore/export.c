#include "node/persist/restore/export.h"

#include "node/persist/disk/format.h"
#include "node/persist/rdb/rdb_output.h"
#include "node/store/keyspace/expiry.h"

#include <stdlib.h>

static const char *readers_of(enum rdb_version version)
{
    switch (version) {
    case RDB_VERSION_PLAIN:
        return "Redis 5 and later, and Valkey";
    case RDB_VERSION_FUNCTIONS:
        return "Redis 7.0 and later, and Valkey";
    case RDB_VERSION_ACTIVE_TIME:
        return "Redis 7.2 and later, and Valkey";
    case RDB_VERSION_VALKEY:
        return "Valkey 9 and later";
    default:
        return "Redis 7.4 and later. For Valkey, use --export-valkey-rdb";
    }
}

static int write_all(struct store *store, enum rdb_version version_max, struct rdb_output *output)
{
    struct drafts *drafts = drafts_start(store, version_max, NULL, DRAFT_OWNED_KEYS);
    int error = 0;
    for (bool has_more = true; has_more && error == 0;) {
        has_more = moment_step(store);
        rdb_output_take(output, drafts, !has_more, SIZE_MAX);
        error = rdb_output_write(output);
        draft_list_free(&output->drafts);
    }
    if (store->moment != NULL)
        moment_abandon(store);
    drafts_destroy(drafts);
    return error;
}

bool export_rdb(struct store *store, const char *path, enum rdb_version version_max,
                struct buffer *report)
{
    while (expiry_step(store))
        continue;
    struct disk disk = {&system_disk_ops, NULL};
    struct rdb_output output;
    char *temporary_path = path_with_suffix(path, TEMPORARY_SUFFIX);
    rdb_output_init(&output, &disk, path, temporary_path, data_file_publish);
    free(temporary_path);
    int error = write_all(store, version_max, &output);
    if (error != 0)
        data_file_describe_error(&output.file, error, report);
    else
        buffer_printf(report, "Wrote %zu keys to %s, for %s", store_key_count(store), path,
                      readers_of(output.version));
    rdb_output_close(&output);
    rdb_output_free(&output);
    return error == 0;
}
