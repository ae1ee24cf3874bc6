#include "node/persist/upkeep/state_note.h"

#include "node/config/text_file.h"
#include "node/persist/disk/data_file.h"
#include "proto/memory.h"
#include "proto/number.h"

#include <errno.h>
#include <inttypes.h>

/* Links often break just before their primary does, so lost replicas are remembered a while. */
#define MEMORY_US (600 * US_PER_SECOND)
#define LOOK_PERIOD_US US_PER_SECOND
#define SUFFIX ".state"
/* The first release kept only the number of replicas, in a file of this name. */
#define COUNT_SUFFIX ".replicas"

enum {
    NOTE_BYTES_MAX = 1 << 20,
    COUNTED_REPLICAS_MAX = 1000,
};

struct noted_replica {
    uint64_t address;
    int64_t seen_at_us;
};

static const struct config *config_of(const struct state_note *note)
{
    return note->recorder->sync->config;
}

void state_note_init(struct state_note *note, struct recorder *recorder)
{
    *note = (struct state_note){.recorder = recorder, .worker.disk = recorder->disk};
}

static void add_replica(struct state_note *note, uint64_t address)
{
    *BUFFER_PUSH(&note->replicas, struct noted_replica) =
        (struct noted_replica){address, note->recorder->now_us};
}

static void remove_later(struct state_note *note, const char *path)
{
    buffer_append(&note->obsolete, (struct slice){path, strlen(path) + 1});
    note->is_changed = true;
}

/* Reading */

static bool read_file(const struct state_note *note, const char *path, struct buffer *text)
{
    struct disk *disk = note->recorder->disk;
    int file = disk->ops->open(disk, path, OPEN_TO_READ);
    if (file < 0)
        return false;
    int64_t size = disk->ops->size(disk, file);
    size_t len = size > 0 && size <= NOTE_BYTES_MAX ? (size_t)size : 0;
    ssize_t count = disk->ops->read(disk, file, buffer_reserve(text, len), len, 0);
    text->len = count > 0 ? (size_t)count : 0;
    disk->ops->close(disk, file);
    return true;
}

/* Only a file that a node has made is ever removed. */
static bool is_set_aside_name(struct slice name)
{
    for (size_t i = 0; i < name.len; i++) {
        if (name.data[i] <= ' ' || name.data[i] > '~' || name.data[i] == '/')
            return false;
    }
    return name.len > strlen(SET_ASIDE_PREFIX) &&
           memcmp(name.data, SET_ASIDE_PREFIX, strlen(SET_ASIDE_PREFIX)) == 0;
}

static void read_set_aside(struct state_note *note, struct slice name)
{
    struct disk *disk = note->recorder->disk;
    struct buffer path = {0};
    buffer_printf(&path, "%s/%.*s", config_of(note)->dir, SLICE_FORMAT(name));
    char **slot = &note->set_aside[note->set_aside[0] != NULL];
    if (*slot == NULL && disk->ops->may_exist(disk, path.data))
        *slot = memory_copy_text(name);
    buffer_free(&path);
}

static void read_line(struct state_note *note, const struct slice *words, size_t count)
{
    uint64_t number;
    if (count == 2 && slice_is(words[0], "replica") && number_parse_unsigned(words[1], &number)) {
        add_replica(note, number);
    } else if (count == 3 && slice_is(words[0], "stopped")) {
        note->has_stopped = position_parse(words[1], &note->last_write);
        note->stopped_with_snapshot = slice_is(words[2], "snapshot");
    } else if (count == 3 && slice_is(words[0], "restored") &&
               number_parse_unsigned(words[2], &number) && number != 0) {
        note->restore_term_id = number;
        if (!position_parse(words[1], &note->restored))
            note->restored = (struct position){0};
    } else if (count == 2 && slice_is(words[0], "set-aside") && is_set_aside_name(words[1])) {
        read_set_aside(note, words[1]);
    }
}

static void read_count(struct state_note *note, struct slice text)
{
    struct slice line;
    uint64_t count;
    if (!text_next_line(&text, &line) || !number_parse_unsigned(line, &count) ||
        count > COUNTED_REPLICAS_MAX)
        add_replica(note, UNKNOWN_REPLICAS);
    else
        while (count-- > 0)
            add_replica(note, ANY_REPLICA);
}

void state_note_read(struct state_note *note)
{
    struct buffer text = {0};
    char *path = node_file_path(config_of(note), SUFFIX);
    read_file(note, path, &text);
    free(path);
    struct slice rest = buffer_slice(&text);
    for (struct slice line; text_next_line(&rest, &line);) {
        struct text_words words;
        if (text_split(&words, line))
            read_line(note, words.items, words.count);
        text_words_free(&words);
    }
    text.len = 0;
    path = node_file_path(config_of(note), COUNT_SUFFIX);
    if (read_file(note, path, &text)) {
        read_count(note, buffer_slice(&text));
        remove_later(note, path);
    }
    free(path);
    buffer_free(&text);
}

/* Changes */

void state_note_start(struct state_note *note, struct buffer *expected)
{
    struct noted_replica *replicas = BUFFER_ITEMS(&note->replicas, struct noted_replica);
    size_t kept = 0;
    for (size_t i = 0; i < BUFFER_COUNT(&note->replicas, struct noted_replica); i++) {
        *BUFFER_PUSH(expected, uint64_t) = replicas[i].address;
        if (replicas[i].address != ANY_REPLICA && replicas[i].address != UNKNOWN_REPLICAS)
            replicas[kept++] = (struct noted_replica){replicas[i].address, note->recorder->now_us};
    }
    note->replicas.len = kept * sizeof *replicas;
    note->is_changed |= note->has_stopped;
    note->has_stopped = false;
}

void state_note_restore(struct state_note *note, struct position position, uint64_t term_id)
{
    note->restored = position;
    note->restore_term_id = term_id;
    note->is_changed = true;
}

void state_note_add_set_aside(struct state_note *note, const char *name)
{
    char *oldest = note->set_aside[SET_ASIDE_FILES_KEPT - 1];
    memmove(note->set_aside + 1, note->set_aside, (SET_ASIDE_FILES_KEPT - 1) * sizeof(char *));
    note->set_aside[0] = memory_copy_text(slice_of(name));
    note->is_changed = true;
    if (oldest == NULL)
        return;
    struct buffer path = {0};
    buffer_printf(&path, "%s/%s", config_of(note)->dir, oldest);
    log_notice(note->recorder->log, "Removing %s: only the newest %d such files are kept",
               path.data, SET_ASIDE_FILES_KEPT);
    remove_later(note, path.data);
    buffer_free(&path);
    free(oldest);
}

void state_note_stop(struct state_note *note, bool has_snapshot)
{
    note->has_stopped = note->is_changed = true;
    note->stopped_with_snapshot = has_snapshot;
    note->last_write = note->recorder->sync->replication.history.written;
    /* Otherwise the backup is still the snapshot. */
    if (has_snapshot)
        note->restored = (struct position){0};
}

static void note_replica(struct state_note *note, uint64_t address)
{
    struct noted_replica *replicas = BUFFER_ITEMS(&note->replicas, struct noted_replica);
    for (size_t i = 0; i < BUFFER_COUNT(&note->replicas, struct noted_replica); i++) {
        if (replicas[i].address == address) {
            replicas[i].seen_at_us = note->recorder->now_us;
            return;
        }
    }
    add_replica(note, address);
    note->is_changed = true;
}

static void follow_replicas(struct state_note *note)
{
    const struct replication *replication = &note->recorder->sync->replication;
    int64_t now_us = note->recorder->now_us;
    uint64_t sync_count = replication->stats.full_syncs + replication->stats.partial_syncs;
    if (sync_count == note->sync_count && now_us - note->looked_at_us < LOOK_PERIOD_US)
        return;
    note->sync_count = sync_count;
    note->looked_at_us = now_us;
    const struct link *link;
    TAILQ_FOREACH (link, &replication->links, in_replication) {
        if (link_is_lapse_replica(link) && !link->donating)
            note_replica(note, address_hash(&link->address));
    }
    struct noted_replica *replicas = BUFFER_ITEMS(&note->replicas, struct noted_replica);
    size_t kept = 0;
    for (size_t i = 0; i < BUFFER_COUNT(&note->replicas, struct noted_replica); i++) {
        if (now_us - replicas[i].seen_at_us < MEMORY_US)
            replicas[kept++] = replicas[i];
    }
    note->is_changed |= note->replicas.len != kept * sizeof *replicas;
    note->replicas.len = kept * sizeof *replicas;
}

/* Writing */

static void format_note(const struct state_note *note, struct buffer *text)
{
    char token[POSITION_TOKEN_SIZE];
    for (size_t i = 0; i < BUFFER_COUNT(&note->replicas, struct noted_replica); i++)
        buffer_printf(text, "replica %" PRIu64 "\n",
                      BUFFER_ITEMS(&note->replicas, struct noted_replica)[i].address);
    position_format(note->last_write, token);
    if (note->has_stopped)
        buffer_printf(text, "stopped %s %s\n", token,
                      note->stopped_with_snapshot ? "snapshot" : "log");
    position_format(note->restored, token);
    if (note->restored.term_id != 0)
        buffer_printf(text, "restored %s %" PRIu64 "\n", token, note->restore_term_id);
    for (size_t i = 0; i < SET_ASIDE_FILES_KEPT && note->set_aside[i] != NULL; i++)
        buffer_printf(text, "set-aside %s\n", note->set_aside[i]);
}

static int replace_file(struct disk *disk, const char *path, struct slice text)
{
    if (text.len == 0)
        return disk->ops->remove(disk, path) == 0 || errno == ENOENT ? 0 : errno;
    struct data_file file;
    data_file_init(&file, disk, path, 0);
    int error = data_file_append(&file, text);
    if (error == 0)
        error = data_file_publish(&file);
    data_file_close(&file);
    data_file_free(&file);
    return error;
}

static int write_note(void *context)
{
    const struct state_note *note = context;
    struct disk *disk = note->worker.disk;
    int error = replace_file(disk, note->path, buffer_slice(&note->text));
    for (size_t at = 0; at < note->removed.len; at += strlen(note->removed.data + at) + 1)
        disk->ops->remove(disk, note->removed.data + at);
    return error;
}

static void take_result(struct state_note *note)
{
    int error;
    if (!worker_take_result(&note->worker, &error))
        return;
    if (error != 0 && !note->has_complained)
        log_warning(note->recorder->log,
                    "Cannot write %s: %s. After a restart this node may wait only briefly for its "
                    "replicas, and may not notice a restore",
                    note->path, strerror(error));
    note->has_complained = error != 0;
}

void state_note_tick(struct state_note *note)
{
    take_result(note);
    follow_replicas(note);
    if (!note->is_changed || note->worker.has_job)
        return;
    note->is_changed = false;
    free(note->path);
    note->path = node_file_path(config_of(note), SUFFIX);
    note->text.len = 0;
    format_note(note, &note->text);
    buffer_free(&note->removed);
    note->removed = note->obsolete;
    note->obsolete = (struct buffer){0};
    worker_run(&note->worker, write_note, note);
}

void state_note_free(struct state_note *note)
{
    worker_free(&note->worker);
    for (size_t i = 0; i < SET_ASIDE_FILES_KEPT; i++)
        free(note->set_aside[i]);
    free(note->path);
    buffer_free(&note->replicas);
    buffer_free(&note->obsolete);
    buffer_free(&note->text);
    buffer_free(&note->removed);
}
