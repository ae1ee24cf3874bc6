#include "node/persist/upkeep/spill.h"

#include <errno.h>
#include <inttypes.h>

enum {
    READ_BYTES = 256 << 10,
    RECLAIM_STEPS = 4096,
};

static struct replication *replication_of(const struct spill *spill)
{
    return &spill->recorder->sync->replication;
}

void spill_init(struct spill *spill, struct recorder *recorder)
{
    *spill = (struct spill){.recorder = recorder, .worker.disk = recorder->disk};
}

/* The worker's jobs */

static int append(void *context)
{
    struct spill *spill = context;
    struct data_file *file = &spill->file;
    bool is_new = file->descriptor < 0;
    int error = data_file_append(file, buffer_slice(&spill->bytes));
    if (is_new)
        data_file_drop_name(file);
    spill->bytes.len = 0;
    return error;
}

static int close_file(void *context)
{
    struct spill *spill = context;
    data_file_close(&spill->file);
    data_file_free(&spill->file);
    buffer_free(&spill->bytes);
    return 0;
}

/* On the keyspace's thread */

static void open_file(struct spill *spill)
{
    struct replication *replication = replication_of(spill);
    struct buffer path = {0};
    buffer_printf(&path, "%s/sync-%016" PRIx64, spill->recorder->sync->config->dir,
                  replication_random_id(replication));
    data_file_init(&spill->file, spill->recorder->disk, path.data, 0);
    buffer_free(&path);
    spill->is_open = true;
    spill->serial = replication->incoming.serial;
    spill->read_len = 0;
}

static void give_up(const struct spill *spill, const char *verb, int error)
{
    struct buffer reason = {0};
    buffer_printf(&reason,
                  "it does not fit in maxmemory beside the old data, and a file for it in %s "
                  "cannot be %s: %s",
                  spill->recorder->sync->config->dir, verb, strerror(error));
    incoming_give_up(replication_of(spill), reason.data);
    buffer_free(&reason);
}

static bool is_in_use(const struct spill *spill)
{
    const struct incoming *incoming = &replication_of(spill)->incoming;
    return spill->is_open && incoming->spills && incoming->serial == spill->serial;
}

void spill_tick(struct spill *spill)
{
    struct incoming *incoming = &replication_of(spill)->incoming;
    int error = 0;
    if (spill->worker.has_job && !worker_take_result(&spill->worker, &error))
        return;
    if (error != 0 && is_in_use(spill))
        give_up(spill, "written", error);
    if (spill->is_open && !is_in_use(spill)) {
        spill->is_open = false;
        worker_run(&spill->worker, close_file, spill);
    } else if (incoming->spilled.len > 0) {
        if (!spill->is_open)
            open_file(spill);
        struct buffer emptied = spill->bytes;
        spill->bytes = incoming->spilled;
        incoming->spilled = emptied;
        worker_run(&spill->worker, append, spill);
    }
}

bool spill_is_written(const struct spill *spill)
{
    const struct incoming *incoming = &replication_of(spill)->incoming;
    return !incoming->spills ||
           (incoming->spilled.len == 0 && !spill->worker.has_job && is_in_use(spill));
}

void spill_load_some(struct spill *spill)
{
    /* The old data must have made room first. */
    if (reclaimer_run(spill->recorder->sync->store->reclaimer, RECLAIM_STEPS))
        return;
    struct disk *disk = spill->file.disk;
    struct buffer *input = &spill->bytes;
    ssize_t len = disk->ops->read(disk, spill->file.descriptor, buffer_reserve(input, READ_BYTES),
                                  READ_BYTES, spill->read_len);
    if (len <= 0) {
        give_up(spill, "read", len < 0 ? errno : EIO);
        return;
    }
    input->len += (size_t)len;
    spill->read_len += (uint64_t)len;
    struct slice rest = buffer_slice(input);
    incoming_load_spilled(replication_of(spill), &rest, spill->read_len == spill->file.size);
    buffer_drop_front(input, input->len - rest.len);
}

void spill_free(struct spill *spill)
{
    worker_free(&spill->worker);
    if (spill->is_open)
        close_file(spill);
}
