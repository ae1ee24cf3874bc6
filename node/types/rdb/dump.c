#include "node/types/rdb/dump.h"

#include "node/types/descriptor/descriptor.h"
#include "node/types/rdb/form.h"

static enum rdb_version version_for(const struct entry *entry, int64_t hiding_ms, bool is_lossless)
{
    const struct rdb_form *form = type_descriptor_of(entry->type)->rdb;
    return form->version != NULL ? form->version(entry, hiding_ms, is_lossless) : RDB_VERSION_PLAIN;
}

enum rdb_version rdb_version_needed(const struct entry *entry, int64_t hiding_ms)
{
    return version_for(entry, hiding_ms, false);
}

void rdb_dump_head(const struct rdb_dump *dump, unsigned code)
{
    rdb_put_byte(dump->writer->out, code);
    if (dump->has_key)
        rdb_write_string(dump->writer, entry_key(dump->entry));
}

void rdb_dump_record(struct rdb_writer *writer, const struct store *store,
                     const struct entry *entry, int64_t hiding_ms)
{
    type_descriptor_of(entry->type)
        ->rdb->write(&(struct rdb_dump){writer, store, entry, hiding_ms, true});
}

static void dump_payload(struct buffer *out, const struct store *store, const struct entry *entry,
                         int64_t hiding_ms, bool is_lossless)
{
    struct rdb_writer writer = {.out = out, .version = version_for(entry, hiding_ms, is_lossless)};
    size_t start = out->len;
    type_descriptor_of(entry->type)
        ->rdb->write(&(struct rdb_dump){&writer, store, entry, hiding_ms, false});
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
