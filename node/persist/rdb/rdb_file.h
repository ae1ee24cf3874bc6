/* RDB files of one moment's data, made one at a time while the node goes on serving: snapshots,
 * data that is set aside, and files without a name, for whoever follows this node as a Redis
 * replica. */
#pragma once

#include "node/persist/rdb/rdb_output.h"
#include "node/persist/upkeep/recorder.h"

enum rdb_file_phase {
    RDB_FILE_WAITING, /* for its turn: its moment has not come */
    RDB_FILE_MAKING,
    RDB_FILE_WHOLE,
    RDB_FILE_FAILED,
};

/* Its holders read the first fields. They change only in the maker's calls. */
struct rdb_file {
    enum rdb_file_phase phase;
    enum rdb_version version_max; /* of the peer that it is meant for */
    /* From its moment on. The file has the changes before state.offset, and no others. */
    struct stored_state state;
    uint64_t change_count; /* the store's */
    /* Once whole. The data may need more than version_max: ask rdb_version_is_read_by(). */
    enum rdb_version version;
    uint64_t size;
    int error; /* once failed */

    struct rdb_maker *maker;
    TAILQ_ENTRY(rdb_file) in_maker;
    unsigned holder_count;
    struct drafts *drafts; /* until the last is handed over */
    size_t handed_bytes;
    int64_t handed_at_us;
    bool is_closing;
    struct worker worker; /* owns `output` while it has a job */
    struct rdb_output output;
};

struct rdb_maker {
    struct recorder *recorder;
    TAILQ_HEAD(, rdb_file) files; /* in order of request, until they are closed */
    struct rdb_file *making;      /* or NULL */
    bool has_held_command;
    bool has_advanced;

    /* Optional. Is called at each file's moment, between commands, before any later change. */
    void (*on_moment)(void *context, struct rdb_file *file);
    void *on_moment_context;
};

/* For holders. Each of the first three gives a hold, which ends with rdb_file_release(). */

/* A file without a name, for a peer whose own RDB version is that. Its moment is still to come; it
 * may be one that others wait for too. */
struct rdb_file *rdb_file_request(struct rdb_maker *maker, enum rdb_version version_max);
/* A file that `publish` puts in place when it is whole, on the worker's thread. */
struct rdb_file *rdb_file_request_named(struct rdb_maker *maker, const char *path,
                                        const char *temporary_path, publish_fn *publish);
/* Joins any file, such as maker->making. The changes since its moment are the joiner's to get. */
struct rdb_file *rdb_file_hold(struct rdb_file *file);
/* With its last hold, a file that is not whole is given up, and one without a name is gone. */
void rdb_file_release(struct rdb_file *file);
/* Of a whole file. As pread(). */
ssize_t rdb_file_read(const struct rdb_file *file, void *bytes, size_t len, uint64_t offset);
/* Appends why it has failed. */
void rdb_file_describe_error(const struct rdb_file *file, struct buffer *text);

/* For the owner, between commands. */

void rdb_maker_init(struct rdb_maker *maker, struct recorder *recorder);
/* Takes in what the workers have done, and starts the next file. */
void rdb_maker_tick(struct rdb_maker *maker);
/* A short piece of copying. True if more can be done at once. */
bool rdb_maker_step(struct rdb_maker *maker);
/* Fails every file that is not whole. */
void rdb_maker_cancel(struct rdb_maker *maker);
/* Waits for the workers. The holds end, and the store may then only be destroyed. */
void rdb_maker_free(struct rdb_maker *maker);
size_t rdb_maker_memory_bytes(const struct rdb_maker *maker);

/* Whether a command that changes this key should wait until the file has its value: because that is
 * large and `is_edit` says that it changes in place, or because the disk is behind. A command that
 * goes ahead is right too, at the price of a pause or of memory. */
bool rdb_maker_must_wait(struct rdb_maker *maker, unsigned database, struct slice key,
                         bool is_edit);
/* True, once, when commands that were told to wait should ask again. */
bool rdb_maker_releases_commands(struct rdb_maker *maker);

/* While this is false, no command must wait. */
static inline bool rdb_maker_is_copying(const struct rdb_maker *maker)
{
    return maker->making != NULL && maker->making->drafts != NULL;
}
