#include "node/persist/rdb/drafts.h"

#include "node/persist/rdb/rdb_state.h"
#include "node/store/keyspace/date.h"
#include "node/store/keyspace/slot_state.h"
#include "node/types/rdb/dump.h"
#include "proto/memory.h"

#include <limits.h>
#include <sys/param.h>

enum {
    /* Small jobs keep a worker from holding up the keyspace's thread on a shared core. */
    DRAFT_BYTES = 96 << 10,
    DRAFT_ROOM_BYTES = 128 << 10,
    SLICE_BYTES = 32 << 10,
};

#define NO_DATABASE UINT_MAX

/* Records in the order in which they will stand in the file. */
struct lane {
    struct draft_list sealed;
    size_t sealed_bytes;
    struct draft *open;
    struct rdb_writer writer; /* into that */
    unsigned database;        /* that its last record is in */
};

struct sizes {
    size_t key_count; /* 0 once they are written */
    size_t deadline_count;
};

struct drafts {
    struct store dates; /* only its offset is set, which may move in the real one */
    enum rdb_version version_max;
    enum rdb_version version;
    struct sizes *sizes;
    struct lane main;
    /* A value lies in the file in one piece, so others wait here while a large one is written. */
    struct lane side;
    struct rdb_dump large;
    struct buffer packed;
    struct key_progress progress;
    struct slot_set *omitted; /* or NULL */
};

void draft_list_free(struct draft_list *list)
{
    for (struct draft *draft; (draft = STAILQ_FIRST(list)) != NULL;) {
        STAILQ_REMOVE_HEAD(list, next);
        buffer_free(&draft->bytes);
        buffer_free(&draft->spans);
        free(draft);
    }
}

/* Lanes */

static size_t bytes_of(const struct draft *draft)
{
    return draft->bytes.len + draft->spans.len;
}

static void seal(struct lane *lane)
{
    if (lane->open == NULL)
        return;
    STAILQ_INSERT_TAIL(&lane->sealed, lane->open, next);
    lane->sealed_bytes += bytes_of(lane->open);
    lane->open = NULL;
}

static inline struct rdb_writer *writer_of(struct lane *lane)
{
    if (lane->open == NULL) {
        lane->open = memory_zeroed(1, sizeof *lane->open);
        lane->writer.out = &lane->open->bytes;
        lane->writer.spans = &lane->open->spans;
        buffer_reserve(lane->writer.out, DRAFT_ROOM_BYTES - 1);
    }
    return &lane->writer;
}

static void join_lanes(struct lane *main, struct lane *side)
{
    if (side->database == NO_DATABASE)
        return;
    seal(main);
    seal(side);
    STAILQ_CONCAT(&main->sealed, &side->sealed);
    main->sealed_bytes += side->sealed_bytes;
    main->database = side->database;
    side->sealed_bytes = 0;
    side->database = NO_DATABASE;
}

/* Keys */

static void select_database(struct drafts *drafts, struct lane *lane, unsigned database)
{
    struct sizes *sizes = &drafts->sizes[database];
    lane->database = database;
    rdb_write_database(&lane->writer, database);
    if (sizes->key_count > 0)
        rdb_write_sizes(&lane->writer, sizes->key_count, sizes->deadline_count);
    sizes->key_count = 0;
}

static inline void begin_key(struct drafts *drafts, struct lane *lane, unsigned database,
                             const struct entry *entry, struct rdb_dump *dump)
{
    struct rdb_writer *writer = writer_of(lane);
    drafts->progress.done++;
    if (lane->database != database)
        select_database(drafts, lane, database);
    if (entry->has_deadline)
        rdb_write_deadline(writer, date_from_time(&drafts->dates, entry_deadline(entry)));
    writer->version = rdb_version_for(entry, drafts->version_max);
    *dump = (struct rdb_dump){writer, &drafts->dates, entry, INT64_MIN, .has_key = true};
}

static inline bool write_slice(struct drafts *drafts, struct lane *lane, struct rdb_dump *dump)
{
    dump->stop_len = writer_of(lane)->out->len + SLICE_BYTES;
    bool is_done = rdb_dump_slice(dump);
    drafts->version = MAX(drafts->version, lane->writer.version);
    if (lane->open->bytes.len >= DRAFT_BYTES)
        seal(lane);
    return is_done;
}

static bool is_omitted(const struct drafts *drafts, const struct entry *entry)
{
    return drafts->omitted != NULL && slot_set_has(drafts->omitted, slot_of_key(entry_key(entry)));
}

static void take(void *context, unsigned database, const struct entry *entry)
{
    struct drafts *drafts = context;
    if (is_omitted(drafts, entry))
        return;
    struct lane *lane = drafts->large.entry != NULL ? &drafts->side : &drafts->main;
    struct rdb_dump dump;
    begin_key(drafts, lane, database, entry, &dump);
    while (!write_slice(drafts, lane, &dump))
        continue;
}

static bool take_slice(void *context, unsigned database, const struct entry *entry)
{
    struct drafts *drafts = context;
    if (is_omitted(drafts, entry))
        return true;
    if (drafts->large.entry == NULL)
        begin_key(drafts, &drafts->main, database, entry, &drafts->large);
    drafts->large.entry = entry;
    if (!write_slice(drafts, &drafts->main, &drafts->large))
        return false;
    drafts->large.entry = NULL;
    join_lanes(&drafts->main, &drafts->side);
    return true;
}

static void write_library(void *context, struct entry *library)
{
    struct drafts *drafts = context;
    drafts->version = RDB_VERSION_FUNCTIONS;
    rdb_write_function(&drafts->main.writer, entry_value(library));
}

static void write_slot_state(struct rdb_writer *writer, const struct slot_state *state)
{
    struct buffer bytes = {0};
    slot_state_encode(state, &bytes);
    rdb_write_note(writer, SLICE(SLOT_STATE_NOTE), buffer_slice(&bytes));
    buffer_free(&bytes);
}

static void omit_hidden(struct drafts *drafts, const struct store *store)
{
    if (!store->has_frozen_slots)
        return;
    drafts->omitted = memory_allocate(sizeof *drafts->omitted);
    *drafts->omitted = store->slots->hidden;
    struct key_tally tally = store_tally(store, 0);
    drafts->progress.total -= drafts->sizes[0].key_count - (size_t)tally.key_count;
    drafts->sizes[0] = (struct sizes){(size_t)tally.key_count, (size_t)tally.deadline_count};
}

struct drafts *drafts_start(struct store *store, enum rdb_version version_max,
                            const struct stored_state *state, enum draft_scope scope)
{
    struct drafts *drafts = memory_allocate(sizeof *drafts);
    *drafts = (struct drafts){
        .dates.date_offset_ms = state != NULL ? state->clock.date_offset_ms : store->date_offset_ms,
        .version_max = version_max,
        .progress.total = store_key_count(store),
        .version = RDB_VERSION_PLAIN,
        .sizes = memory_zeroed(store->database_count, sizeof *drafts->sizes),
        .main.database = NO_DATABASE,
        .side.database = NO_DATABASE,
    };
    /* An export is for any reader, and a replica that says nothing of itself may be Redis 5. */
    if (state != NULL && version_max > RDB_VERSION_LISTPACKS)
        drafts->main.writer.packed = drafts->side.writer.packed = &drafts->packed;
    STAILQ_INIT(&drafts->main.sealed);
    STAILQ_INIT(&drafts->side.sealed);
    for (unsigned i = 0; i < store->database_count; i++)
        drafts->sizes[i] =
            (struct sizes){store->databases[i].keys.count, store->databases[i].deadline_count};
    struct rdb_writer *writer = writer_of(&drafts->main);
    if (state != NULL)
        rdb_state_write(writer, state);
    if (scope == DRAFT_OWNED_KEYS)
        omit_hidden(drafts, store);
    else if (store_slot_state(store)->cluster_id != 0)
        write_slot_state(writer, store_slot_state(store));
    table_each(&store->functions, write_library, drafts);
    moment_start(store, (struct moment_sink){take, take_slice, drafts});
    return drafts;
}

struct key_progress drafts_progress(const struct drafts *drafts)
{
    return drafts->progress;
}

void drafts_destroy(struct drafts *drafts)
{
    seal(&drafts->main);
    seal(&drafts->side);
    draft_list_free(&drafts->main.sealed);
    draft_list_free(&drafts->side.sealed);
    buffer_free(&drafts->packed);
    free(drafts->omitted);
    free(drafts->sizes);
    free(drafts);
}

size_t drafts_take(struct drafts *drafts, struct draft_list *list, bool is_over,
                   size_t enough_bytes)
{
    struct lane *lane = &drafts->main;
    if (is_over)
        seal(lane);
    size_t bytes = 0;
    while (bytes < enough_bytes && !STAILQ_EMPTY(&lane->sealed)) {
        struct draft *draft = STAILQ_FIRST(&lane->sealed);
        STAILQ_REMOVE_HEAD(&lane->sealed, next);
        STAILQ_INSERT_TAIL(list, draft, next);
        bytes += bytes_of(draft);
    }
    lane->sealed_bytes -= bytes;
    return bytes;
}

size_t drafts_ready_bytes(const struct drafts *drafts)
{
    return drafts->main.sealed_bytes;
}

size_t drafts_bytes(const struct drafts *drafts)
{
    return drafts->main.sealed_bytes + drafts->side.sealed_bytes;
}

enum rdb_version drafts_version(const struct drafts *drafts)
{
    return drafts->version;
}
