/* Fetches RDB files as `redis-cli --rdb` does. */
#include "proto/number.h"
#include "proto/rdb/format.h"
#include "tools/ctl/base/draft.h"
#include "tools/ctl/verbs/manifest.h"
#include "tools/ctl/verbs/verbs.h"

#include <ctype.h>
#include <dirent.h>
#include <endian.h>
#include <errno.h>
#include <inttypes.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    PIECE_BYTES = 256 << 10,
    CHECKSUM_BYTES = 8,
    FILE_BYTES_MIN = sizeof "REDIS0009" + CHECKSUM_BYTES,
    /* A node that is still making the file sends an empty line each second. */
    SILENCE_MIN_MS = 3000,
};

struct download {
    struct ctl *ctl;
    const struct node *node;
    struct connection connection;
    struct draft draft;
    uint64_t size;
    uint64_t checksum;
};

static bool lose_connection(struct download *download)
{
    return STOP(download->ctl, "the backup of %s broke off: %s", download->node->name,
                download->connection.failure.text);
}

static bool read_size(struct download *download)
{
    char line[512];
    size_t len = 0;
    for (char byte = 0; (byte != '\n' || len == 0) && len < sizeof line;) {
        if (len == 0)
            ctl_progress(download->ctl, "%s is making an RDB file", download->node->name);
        if (connection_read(&download->connection, &byte, 1) == 0)
            return lose_connection(download);
        if (byte != '\r' && byte != '\n')
            line[len++] = byte;
    }
    struct slice rest = {line + 1, len - 1};
    if (line[0] == '-')
        return STOP(download->ctl, "%s: %.*s", download->node->name, SLICE_FORMAT(rest));
    return (line[0] == '$' && number_parse_unsigned(rest, &download->size) &&
            download->size >= FILE_BYTES_MIN) ||
           STOP(download->ctl, "%s does not send an RDB file", download->node->name);
}

static bool copy_bytes(struct download *download, char *room, size_t len)
{
    for (size_t done = 0, count; done < len; done += count) {
        count = connection_read(&download->connection, room + done, len - done);
        if (count == 0)
            return lose_connection(download);
    }
    return draft_write(&download->draft, download->ctl, (struct slice){room, len});
}

static bool copy_file(struct download *download)
{
    char piece[PIECE_BYTES];
    uint64_t checked_size = download->size - CHECKSUM_BYTES;
    for (uint64_t done = 0, len; done < checked_size; done += len) {
        len = MIN(sizeof piece, checked_size - done);
        if (!copy_bytes(download, piece, len))
            return false;
        download->checksum = rdb_checksum(download->checksum, (struct slice){piece, len});
        ctl_progress(download->ctl, "%s: %" PRIu64 " of %" PRIu64 " MB", download->draft.path,
                     done >> 20, download->size >> 20);
    }
    uint64_t stated;
    return copy_bytes(download, (char *)&stated, sizeof stated) &&
           (le64toh(stated) == download->checksum ||
            STOP(download->ctl, "the file from %s has a wrong checksum", download->node->name));
}

static bool request_file(struct download *download)
{
    struct connection *connection = &download->connection;
    if (!node_connect(download->node, download->ctl, connection))
        return false;
    connection_set_timeout(connection, MAX(download->ctl->options.wait_ms, SILENCE_MIN_MS));
    return (connection_order(connection, "REPLCONF rdb-only 1") &&
            connection_send(connection, "SYNC")) ||
           node_fail(download->node, download->ctl, connection);
}

static bool back_up(struct ctl *ctl, const struct shard *shard, const char *path)
{
    struct download download = {ctl, .node = shard_need_primary(shard, ctl)};
    bool is_done = download.node != NULL && draft_open(&download.draft, ctl, path) &&
                   request_file(&download) && read_size(&download) && copy_file(&download) &&
                   draft_publish(&download.draft, ctl);
    connection_close(&download.connection);
    draft_close(&download.draft);
    if (!is_done)
        return false;
    ctl_say(ctl, "Wrote %s: %" PRIu64 " bytes from %s.", path, download.size, download.node->name);
    json_array_append_new(json_object_get(ctl->result, "files"),
                          json_pack("{so so so sI}", "shard", json_text(shard->name), "node",
                                    json_text(download.node->name), "path", json_text(path),
                                    "bytes", (json_int_t)download.size));
    return true;
}

/* A cluster */

/* Files of two backups must never mix. */
static bool claim_folder(struct ctl *ctl, const char *path, bool *is_new)
{
    *is_new = mkdir(path, S_IRWXU) == 0;
    DIR *folder = *is_new || errno == EEXIST ? opendir(path) : NULL;
    if (folder == NULL)
        return STOP(ctl, "a cluster's backup is a folder, and %s cannot be one: %s", path,
                    strerror(errno));
    const struct dirent *entry = readdir(folder);
    while (entry != NULL && (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0))
        entry = readdir(folder);
    bool is_empty = entry == NULL;
    closedir(folder);
    return is_empty || STOP(ctl, "%s is not empty: give each backup a folder of its own", path);
}

static char *file_path_for(const char *folder, const struct shard *shard)
{
    struct buffer path = {0};
    buffer_printf(&path, "%s/", folder);
    for (const unsigned char *byte = (const unsigned char *)shard->name; *byte != '\0'; byte++)
        buffer_printf(&path, isalnum(*byte) || strchr("-_.", *byte) != NULL ? "%c" : "%%%02X",
                      *byte);
    buffer_printf(&path, ".rdb");
    return path.data;
}

static bool is_at_rest(struct ctl *ctl, const struct survey *survey)
{
    FOR_SHARDS (shard, survey) {
        if (shard->primary != NULL && node_is_moving_slots(shard->primary))
            return STOP(ctl, "shard %s is moving slots: back up when that has ended", shard->name);
    }
    return survey->faults.len == 0 ||
           STOP(ctl, "%s", BUFFER_ITEMS(&survey->faults, struct failure)->text);
}

/* Keys that moved between two files' moments would be in both, or in neither. */
static bool have_slots_stayed(struct ctl *ctl, const struct survey *before)
{
    struct survey after;
    bool have_stayed = survey_take(&after, ctl) && is_at_rest(ctl, &after);
    FOR_SHARDS (shard, before) {
        const struct shard *now = survey_find_shard(&after, shard->name);
        struct slot_set slots = now != NULL ? now->record.slots : (struct slot_set){0};
        if (have_stayed && !slot_set_equal(&slots, &shard->record.slots))
            have_stayed = STOP(ctl, "slots have moved during the backup: run it again");
    }
    survey_free(&after);
    return have_stayed;
}

static bool write_manifest(struct ctl *ctl, const char *folder, const struct buffer *files)
{
    struct buffer path = {0};
    struct buffer text = {0};
    struct draft draft;
    buffer_printf(&path, "%s/" MANIFEST_NAME, folder);
    manifest_encode(files, &text);
    bool is_written = draft_open(&draft, ctl, path.data) &&
                      draft_write(&draft, ctl, buffer_slice(&text)) && draft_publish(&draft, ctl);
    draft_close(&draft);
    buffer_free(&text);
    buffer_free(&path);
    return is_written;
}

static bool fill_folder(struct ctl *ctl, const struct survey *survey, struct buffer *files)
{
    const char *folder = ctl->options.operand;
    FOR_SHARDS (shard, survey) {
        if (slot_set_is_empty(&shard->record.slots))
            continue;
        struct backup_file *file = BUFFER_PUSH(files, struct backup_file);
        *file = (struct backup_file){file_path_for(folder, shard), shard->record.slots};
        if (!back_up(ctl, shard, file->path))
            return false;
    }
    if (files->len == 0)
        return STOP(ctl, "no shard has any slots, so there is nothing to back up");
    return have_slots_stayed(ctl, survey) && write_manifest(ctl, folder, files);
}

static bool back_up_cluster(struct ctl *ctl, const struct survey *survey)
{
    bool is_new;
    if (!is_at_rest(ctl, survey) || !claim_folder(ctl, ctl->options.operand, &is_new))
        return false;
    struct buffer files = {0};
    bool is_done = fill_folder(ctl, survey, &files);
    for (size_t i = 0; !is_done && i < BUFFER_COUNT(&files, struct backup_file); i++)
        unlink(BUFFER_ITEMS(&files, struct backup_file)[i].path);
    if (!is_done && is_new)
        rmdir(ctl->options.operand);
    if (!is_done)
        json_array_clear(json_object_get(ctl->result, "files"));
    manifest_free(&files);
    return is_done;
}

bool run_backup(struct ctl *ctl, struct survey *survey)
{
    json_object_set_new(ctl->result, "files", json_array());
    if (survey->is_cluster && ctl->options.shard == NULL)
        return back_up_cluster(ctl, survey);
    const struct shard *shard = survey_need_shard(survey, ctl, ctl->options.shard);
    return shard != NULL && back_up(ctl, shard, ctl->options.operand);
}
