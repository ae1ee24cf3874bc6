#include "node/persist/disk/format.h"

#include "proto/rdb/read.h"

#include <endian.h>
#include <xxhash.h>

#define LOG_SUFFIX ".lapse-log"
#define OLD_SNAPSHOT_SUFFIX ".lapse"
#define NAME "LAPSE"
/* The line end shows a transfer that has treated the file as text. */
#define MAGIC NAME "\r\n"

struct header {
    char magic[sizeof MAGIC];
    uint32_t version;
    uint32_t check;
};

_Static_assert(sizeof(struct header) == FORMAT_HEADER_BYTES, "the header has no padding");

const char *file_kind_name(enum file_kind kind)
{
    return kind == FILE_SNAPSHOT ? "snapshot" : "append-only log";
}

static struct slice without_suffix(struct slice name, const char *suffix)
{
    size_t len = strlen(suffix);
    if (name.len > len && slice_is(slice_after(name, name.len - len), suffix))
        name.len -= len;
    return name;
}

char *file_path(const struct config *config, enum file_kind kind)
{
    struct buffer path = {0};
    struct slice log_name =
        without_suffix(without_suffix(slice_of(config->appendfilename), ".aof"), LOG_SUFFIX);
    if (kind == FILE_SNAPSHOT)
        buffer_printf(&path, "%s/%s", config->dir, config->dbfilename);
    else
        buffer_printf(&path, "%s/%.*s" LOG_SUFFIX, config->dir, SLICE_FORMAT(log_name));
    return path.data;
}

char *old_snapshot_path(const char *path)
{
    const char *name = strrchr(path, '/') + 1;
    struct slice stem = without_suffix(without_suffix(slice_of(name), ".rdb"), OLD_SNAPSHOT_SUFFIX);
    struct buffer old_path = {0};
    buffer_printf(&old_path, "%.*s" OLD_SNAPSHOT_SUFFIX, (int)(name - path) + (int)stem.len, path);
    return old_path.data;
}

char *node_file_path(const struct config *config, const char *suffix)
{
    struct buffer path = {0};
    buffer_printf(&path, "%s/lapse-%d%s", config->dir,
                  config->port != 0 ? config->port : config->tls_port, suffix);
    return path.data;
}

char *path_with_suffix(const char *path, const char *suffix)
{
    struct buffer joined = {0};
    buffer_printf(&joined, "%s%s", path, suffix);
    return joined.data;
}

static uint32_t check_of(const struct header *header)
{
    return htole32((uint32_t)XXH3_64bits(header, offsetof(struct header, check)));
}

void format_append_header(struct buffer *out)
{
    struct header header = {.magic = MAGIC, .version = htole32(FORMAT_VERSION)};
    header.check = check_of(&header);
    buffer_append(out, (struct slice){(const char *)&header, sizeof header});
}

bool format_is_named_in(struct slice start)
{
    return start.len >= strlen(NAME) && memcmp(start.data, NAME, strlen(NAME)) == 0;
}

static const char *header_problem(struct slice start, struct header *header)
{
    if (start.len == 0)
        return "it is empty";
    if (rdb_is_file(start))
        return "it is an RDB file under the name of one of lapse's own; let its name end in .rdb";
    if (!format_is_named_in(start))
        return "it is not a lapse file";
    if (start.len < sizeof *header)
        return "it ends inside its header";
    memcpy(header, start.data, sizeof *header);
    if (memcmp(header->magic, MAGIC, sizeof MAGIC) != 0)
        return "its header is damaged, as by a transfer that converts line ends";
    return header->check != check_of(header) ? "its header is damaged" : NULL;
}

bool format_check_header(struct slice start, struct buffer *cause)
{
    struct header header;
    const char *problem = header_problem(start, &header);
    if (problem != NULL)
        buffer_printf(cause, "%s", problem);
    else if (le32toh(header.version) != FORMAT_VERSION)
        buffer_printf(cause, "it has format version %u and needs a newer lapse; this one reads %d",
                      le32toh(header.version), FORMAT_VERSION);
    else
        return true;
    return false;
}
