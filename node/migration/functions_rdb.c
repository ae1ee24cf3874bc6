#include "node/migration/functions_rdb.h"

#include "proto/rdb/output.h"
#include "proto/rdb/write.h"

static void write_library(void *writer, struct entry *library)
{
    rdb_write_function(writer, entry_value(library));
}

void functions_rdb_write(const struct store *store, struct buffer *out)
{
    struct rdb_writer writer = {.out = out, .version = RDB_VERSION_FUNCTIONS};
    rdb_write_header(out, writer.version);
    table_each(&store->functions, write_library, &writer);
    rdb_put_byte(out, RDB_END);
    rdb_put_unsigned(out, rdb_checksum(0, buffer_slice(out)), sizeof(uint64_t));
}
