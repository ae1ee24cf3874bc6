#include "cluster-tests/bench/load/run.h"

#include "cluster-tests/bench/load/connection.h"
#include "proto/memory.h"

#include <err.h>
#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <time.h>
#include <unistd.h>

struct run {
    const struct options *options;
    struct workload *workload;
    SSL_CTX *tls;
    int poller;
    struct connection *connections;
    /* A stack of the connections that have no batch in flight. */
    struct connection **idle;
    size_t idle_count;
    int64_t started_ns;
    bool told_to_stop;
    struct outcome outcome;
};

static int64_t now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

static double elapsed_seconds(const struct run *run)
{
    return (double)(now_ns() - run->started_ns) / 1e9;
}

/* Standard input is watched with no connection. */
static void watch(struct run *run, int operation, struct connection *connection, uint32_t events)
{
    struct epoll_event event = {.events = events, .data.ptr = connection};
    int descriptor = connection != NULL ? connection->socket : STDIN_FILENO;
    if (epoll_ctl(run->poller, operation, descriptor, &event) != 0)
        err(1, "cannot watch %s", connection != NULL ? "a connection" : "standard input");
}

static void flush(struct run *run, struct connection *connection)
{
    bool awaits_room = !connection_flush(connection);
    if (awaits_room != connection->awaits_room)
        watch(run, EPOLL_CTL_MOD, connection, awaits_room ? EPOLLIN | EPOLLOUT : EPOLLIN);
    connection->awaits_room = awaits_room;
}

static void send_batch(struct run *run, struct connection *connection)
{
    const struct options *options = run->options;
    uint64_t left = options->requests - run->outcome.requests;
    uint64_t count = left < options->pipeline ? left : options->pipeline;
    if (options->multi)
        buffer_append(&connection->output, SLICE("*1\r\n$5\r\nMULTI\r\n"));
    for (uint64_t i = 0; i < count; i++)
        workload_append(run->workload, &connection->cursor, &connection->output);
    if (options->multi)
        buffer_append(&connection->output, SLICE("*1\r\n$4\r\nEXEC\r\n"));
    run->outcome.requests += count;
    connection->replies_awaited = count + (options->multi ? 2 : 0);
    connection->batch_sent_ns = now_ns();
    flush(run, connection);
}

/* Returns the seconds until another batch is due, or infinity if only a reply can bring one. */
static double send_due_batches(struct run *run)
{
    const struct options *options = run->options;
    while (run->idle_count > 0 && !run->told_to_stop && run->outcome.requests < options->requests) {
        double elapsed = elapsed_seconds(run);
        double due = options->rate > 0 ? (double)run->outcome.requests / options->rate : 0;
        if (fmax(elapsed, due) >= options->seconds)
            break;
        if (due > elapsed)
            return due - elapsed;
        send_batch(run, run->idle[--run->idle_count]);
    }
    return INFINITY;
}

static void receive(struct run *run, struct connection *connection)
{
    uint64_t replies = connection_receive(connection, &run->outcome.tally);
    if (connection->is_subscriber) {
        run->outcome.messages += replies;
        return;
    }
    if (replies > connection->replies_awaited)
        errx(1, "the server sent more replies than it got requests");
    connection->replies_awaited -= replies;
    if (replies > 0 && connection->replies_awaited == 0) {
        *BUFFER_PUSH(&run->outcome.round_trips_ns, int64_t) = now_ns() - connection->batch_sent_ns;
        run->idle[run->idle_count++] = connection;
    }
}

static void handle(struct run *run, const struct epoll_event *event)
{
    struct connection *connection = event->data.ptr;
    if (connection == NULL) {
        run->told_to_stop = true;
        watch(run, EPOLL_CTL_DEL, NULL, 0);
        return;
    }
    if (event->events & EPOLLOUT)
        flush(run, connection);
    if (event->events & ~EPOLLOUT)
        receive(run, connection);
}

static bool is_awaiting(const struct run *run)
{
    return run->idle_count < run->options->connections ||
           run->outcome.messages < run->outcome.requests * run->options->subscribers;
}

static void drive(struct run *run)
{
    for (;;) {
        double pause = send_due_batches(run);
        if (isinf(pause) && !is_awaiting(run))
            return;
        double seconds = fmin(pause, CONNECTION_SILENCE_MAX_MS / 1e3);
        struct timespec timeout = {(time_t)seconds, (long)(fmod(seconds, 1) * 1e9)};
        struct epoll_event events[64];
        int count = epoll_pwait2(run->poller, events, COUNT_OF(events), &timeout, NULL);
        if (count < 0 && errno != EINTR)
            err(1, "cannot wait for replies");
        if (count == 0 && isinf(pause))
            errx(1, "the server does not answer");
        for (int i = 0; i < count; i++) {
            handle(run, &events[i]);
            send_due_batches(run);
        }
    }
}

static void add_connection(struct run *run, struct connection *connection, bool is_subscriber)
{
    connection_open(connection, run->options->path, (uint16_t)run->options->port, run->tls);
    for (int i = 0; i < run->options->setup_count; i++)
        connection_call(connection, run->options->setup[i]);
    /* The round trip keeps the cost of accepting the connection out of the run. */
    connection_call(connection, is_subscriber ? "SUBSCRIBE news" : "PING");
    connection->is_subscriber = is_subscriber;
    if (!is_subscriber)
        run->idle[run->idle_count++] = connection;
    watch(run, EPOLL_CTL_ADD, connection, EPOLLIN);
}

static SSL_CTX *new_tls_context(void)
{
    SSL_CTX *context = SSL_CTX_new(TLS_client_method());
    if (context == NULL)
        errx(1, "cannot set up TLS");
    SSL_CTX_set_read_ahead(context, 1);
    return context;
}

static void await_start(struct run *run)
{
    if (puts("ready") < 0 || fflush(stdout) != 0)
        err(1, "cannot write");
    char byte;
    while (read(STDIN_FILENO, &byte, 1) == 1 && byte != '\n')
        continue;
    watch(run, EPOLL_CTL_ADD, NULL, EPOLLIN);
}

struct outcome run_load(const struct options *options)
{
    size_t count = options->connections + options->subscribers;
    struct run run = {
        .options = options,
        .workload = workload_new(options),
        .tls = options->tls ? new_tls_context() : NULL,
        .poller = epoll_create1(0),
        .connections = memory_zeroed(count, sizeof(struct connection)),
        .idle = memory_zeroed(count, sizeof(struct connection *)),
    };
    for (size_t i = 0; i < count; i++)
        add_connection(&run, &run.connections[i], i >= options->connections);
    if (options->controlled)
        await_start(&run);
    run.started_ns = now_ns();
    drive(&run);
    run.outcome.seconds = elapsed_seconds(&run);

    for (size_t i = 0; i < count; i++)
        connection_close(&run.connections[i]);
    free(run.connections);
    free(run.idle);
    close(run.poller);
    SSL_CTX_free(run.tls);
    workload_free(run.workload);
    return run.outcome;
}
