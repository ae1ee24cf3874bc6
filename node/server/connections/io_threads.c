#include "node/server/connections/io_threads.h"

#include "node/server/connections/request_reader.h"
#include "proto/memory.h"

struct io_thread {
    struct io_loop io;
    bool is_background; /* or else it is the main thread */
    pthread_t id;
    ev_prepare end_of_turn;
    ev_idle stay_awake;
    struct traffic read_counted;
    struct traffic written_counted;
    uint64_t trimmed_at_calls;
};

struct io_threads {
    const struct config *config;
    size_t count;
    size_t next;
    struct io_thread threads[];
};

static void end_thread_turn(struct ev_loop *loop, ev_prepare *watcher, int events)
{
    (void)events;
    struct io_thread *thread = CONTAINER_OF(watcher, struct io_thread, end_of_turn);
    request_reader_finish_turn(&thread->io);
    message_queue_flush(&thread->io.to_main);
    (thread->io.backlog_count > 0 ? ev_idle_start : ev_idle_stop)(loop, &thread->stay_awake);
}

static void on_idle(struct ev_loop *loop, ev_idle *watcher, int events)
{
    (void)loop, (void)watcher, (void)events;
}

static void *run_thread(void *context)
{
    struct io_thread *thread = context;
    ev_run(thread->io.loop, 0);
    request_reader_finish_turn(&thread->io);
    return NULL;
}

static void start_thread(struct io_thread *thread)
{
    struct io_loop *io = &thread->io;
    message_queue_open(&io->to_main, io->loop);
    io->loop = ev_loop_new(EVBACKEND_EPOLL | EVFLAG_NOENV);
    if (io->loop == NULL)
        memory_exhausted(0);
    message_queue_open(&io->to_io, io->loop);
    ev_prepare_init(&thread->end_of_turn, end_thread_turn);
    ev_prepare_start(io->loop, &thread->end_of_turn);
    ev_idle_init(&thread->stay_awake, on_idle);
    if (pthread_create(&thread->id, NULL, run_thread, thread) != 0)
        memory_exhausted(0);
    pthread_setname_np(thread->id, "lapse-io");
    thread->is_background = true;
}

static bool publish_limits(void *context, struct buffer *error)
{
    (void)error;
    struct io_threads *pool = context;
    for (size_t i = 0; i < pool->count; i++) {
        pool->threads[i].io.argument_len_max = pool->config->proto_max_bulk_len;
        pool->threads[i].io.input_len_max = pool->config->client_query_buffer_limit;
    }
    return true;
}

struct io_threads *io_threads_create(const struct io_loop *model, struct config *config)
{
    /* As in Redis, the main thread counts as one. */
    size_t thread_count = (size_t)config->io_threads - 1;
    size_t count = thread_count > 0 ? thread_count : 1;
    struct io_threads *pool = memory_zeroed(1, sizeof *pool + count * sizeof(struct io_thread));
    pool->config = config;
    pool->count = count;
    for (struct io_thread *thread = pool->threads; thread < pool->threads + count; thread++) {
        thread->io = *model;
        TAILQ_INIT(&thread->io.backlog);
        if (thread_count > 0)
            start_thread(thread);
    }
    publish_limits(pool, NULL);
    config_listen(config, "proto-max-bulk-len client-query-buffer-limit", publish_limits, pool);
    return pool;
}

static void handle_stop(struct message *message)
{
    ev_break(message->target, EVBREAK_ALL);
}

void io_threads_stop(struct io_threads *pool)
{
    for (struct io_thread *thread = pool->threads; thread < pool->threads + pool->count; thread++) {
        if (!thread->is_background)
            continue;
        struct io_loop *io = &thread->io;
        message_queue_push(&io->to_io, (struct message){handle_stop, .target = io->loop});
        message_queue_flush(&io->to_io);
        pthread_join(thread->id, NULL);
    }
    for (struct io_thread *thread = pool->threads; thread < pool->threads + pool->count; thread++) {
        struct message_queue *to_main = &thread->io.to_main;
        /* Handling a message may send one back. */
        do {
            message_queue_flush(to_main);
            message_queue_drain(to_main);
            message_queue_flush(&thread->io.to_io);
            message_queue_drain(&thread->io.to_io);
        } while (to_main->unsent.len > 0);
        message_queue_close(&thread->io.to_io);
        message_queue_close(to_main);
    }
}

void io_threads_destroy(struct io_threads *pool)
{
    for (struct io_thread *thread = pool->threads; thread < pool->threads + pool->count; thread++) {
        request_reader_trim(&thread->io, false);
        if (thread->is_background)
            ev_loop_destroy(thread->io.loop);
    }
    free(pool);
}

struct io_loop *io_threads_next_loop(struct io_threads *pool)
{
    return &pool->threads[pool->next++ % pool->count].io;
}

void io_threads_finish_turn(struct io_threads *pool)
{
    for (struct io_thread *thread = pool->threads; thread < pool->threads + pool->count; thread++) {
        if (thread->is_background)
            message_queue_drain(&thread->io.to_main);
        else
            request_reader_finish_turn(&thread->io);
    }
}

bool io_threads_have_backlog(const struct io_threads *pool)
{
    return !pool->threads[0].is_background && pool->threads[0].io.backlog_count > 0;
}

void io_threads_flush(struct io_threads *pool)
{
    for (size_t i = 0; i < pool->count; i++)
        message_queue_flush(&pool->threads[i].io.to_io);
}

static uint64_t growth(const _Atomic uint64_t *total, _Atomic uint64_t *counted)
{
    uint64_t now = *total;
    return now - atomic_exchange(counted, now);
}

void io_threads_count_traffic(struct io_threads *pool, struct client_stats *stats)
{
    for (struct io_thread *thread = pool->threads; thread < pool->threads + pool->count; thread++) {
        stats->input_bytes += growth(&thread->io.read.bytes, &thread->read_counted.bytes);
        stats->reads += growth(&thread->io.read.calls, &thread->read_counted.calls);
        stats->output_bytes += growth(&thread->io.written.bytes, &thread->written_counted.bytes);
        stats->writes += growth(&thread->io.written.calls, &thread->written_counted.calls);
    }
}

void io_threads_trim(struct io_threads *pool)
{
    for (struct io_thread *thread = pool->threads; thread < pool->threads + pool->count; thread++) {
        /* A thread that has done nothing since holds nothing, and may sleep on. */
        uint64_t calls = thread->io.read.calls + thread->io.written.calls;
        bool is_idle = calls == thread->read_counted.calls + thread->written_counted.calls;
        if (calls != thread->trimmed_at_calls)
            request_reader_trim(&thread->io, is_idle);
        thread->trimmed_at_calls = calls;
    }
}
