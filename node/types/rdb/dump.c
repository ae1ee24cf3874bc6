#include "node/types/rdb/dump.h"

#include "node/types/descriptor/descriptor.h"
#include "node/types/rdb/form.h"

static enum rdb_version version_for(const struct entry *entry, int64_t hiding_ms, bool is_lossless)
{
    const struct rdb_form *form = type_descriptor_of(entry->type)->rdb;
    return form->version != NULL ? form->version(entry, hiding_ms, is_lossless) : RDB_VERSION_PLAIN;
}

enum rdb_version rdb_version_for(const struct entry *entry, enum rdb_version version_max)
{
    enum rdb_version version = version_for(entry, INT64_MIN, true);
    if (!rdb_version_is_read_by(version, version_max))
        version = version_for(entry, INT64_MIN, false);
    return version_max == RDB_VERSION_VALKEY && version == RDB_VERSION_FIELD_TTLS
               ? RDB_VERSION_VALKEY
               : version;
}

void rdb_dump_head(const struct rdb_dump *dump, unsigned code)
{
    rdb_put_byte(dump->writer->out, code);
    if (dump->has_key)
        rdb_write_string(dump->writer, entry_key(dump->entry));
}

void rdb_dump_listpack_head(const struct rdb_dump *dump, unsigned code)
{
    if (dump->writer->version < RDB_VERSION_LISTPACKS)
        dump->writer->version = RDB_VERSION_LISTPACKS;
    rdb_dump_head(dump, code);
}

bool rdb_dump_slice(struct rdb_dump *dump)
{
    bool is_done = type_descriptor_of(dump->entry->type)->rdb->write(dump);
    dump->cursor.has_begun = true;
    return is_done;
}

static void dump_payload(struct buffer *out, const struct store *store, const struct entry *entry,
                         int64_t hiding_ms, bool is_lossless)
{
    struct rdb_writer writer = {.out = out, .version = version_for(entry, hiding_ms, is_lossless)};
    size_t start = out->len;
    struct rdb_dump dump = {&writer, store, entry, hiding_ms, .stop_len = SIZE_MAX};
    while (!rdb_dump_slice(&dump))
        continue;
    rdb_write_seal(&writer, start);
}

void rdb_dump_payload(struct buffer *out, const struct store *store, const struct entry *entry,
                      int64_t hiding_ms)
{
    dump_payload(out, store, entry, hiding_ms, true);
}

void rdb_dump_portable_payload(struct buffer *out, const struct store *store,
                               const struct entry *entry)
{
    dump_payload(out, store, entry, INT64_MIN, false);
}
