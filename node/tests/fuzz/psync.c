/* What a replica of the Redis kind sends: requests, and after SYNC or PSYNC the bytes on its link.
 * Each zero byte is a pause, in which another client writes and must be served. */
#include "node/engine/turn/turn.h"
#include "node/tests/fuzz/fuzz.h"
#include "proto/request.h"

enum {
    TURNS_A_PAUSE = 8,
    TURN_US = 50 * 1000,
};

static struct link *open_link(const struct fixture *fixture)
{
    struct link *link = TAILQ_FIRST(&fixture->engine->sync.replication.links);
    return link != NULL && link->state != LINK_DROPPED ? link : NULL;
}

static void keep_link(void *context, struct client *client, struct link *link)
{
    (void)context, (void)client, (void)link;
}

static void drain_link(void *context)
{
    const struct fixture *fixture = context;
    struct link *link = TAILQ_FIRST(&fixture->engine->sync.replication.links);
    if (link == NULL)
        return;
    if (link->state == LINK_DROPPED)
        link_release(link);
    else
        feed_consume(&link->output, feed_own_bytes(&link->output) + feed_log_bytes(&link->output));
}

static bool is_handshake(struct slice name)
{
    return slice_is(name, "replconf") || slice_is(name, "psync") || slice_is(name, "sync");
}

/* Returns what is left for the link. Other commands have a target of their own. */
static struct slice shake_hands(struct fixture *fixture, struct slice input)
{
    struct client client;
    client_init(&client, &fixture->engine->clients, "fuzzer:1", "node:1");
    struct request_parser parser = {.argument_len_max = fixture->config.proto_max_bulk_len};
    size_t len;
    while (TAILQ_EMPTY(&fixture->engine->sync.replication.links) &&
           request_parse(&parser, &(struct request_progress){0}, input, &len) == REQUEST_COMPLETE) {
        struct slice *words = BUFFER_ITEMS(&parser.arguments, struct slice);
        if (parser.arguments.len > 0 && is_handshake(words[0]))
            dispatch_one(fixture->engine, &client, words,
                         BUFFER_COUNT(&parser.arguments, struct slice));
        request_parser_reset(&parser);
        input = slice_after(input, len);
    }
    request_parser_free(&parser);
    engine_release_client(fixture->engine, &client);
    return input;
}

static void take_piece(struct fixture *fixture, struct slice piece)
{
    if (open_link(fixture) == NULL)
        piece = shake_hands(fixture, piece);
    struct link *link = open_link(fixture);
    if (link != NULL) {
        buffer_append(&link->input, piece);
        link_receive(link);
    }
    const char *reply = fixture_run(fixture, &fixture->other, "INCR count");
    assert(reply[0] == ':');
    for (int i = 0; i < TURNS_A_PAUSE; i++) {
        fixture->now_us += TURN_US;
        sim_disk_run_due_jobs(&fixture->disk);
        engine_end_turn(fixture->engine);
    }
}

int fuzz_psync(const uint8_t *data, size_t size)
{
    struct subject subject;
    subject_open(&subject);
    struct fixture *fixture = subject.fixture;
    fixture->engine->host.adopt_link = keep_link;
    fixture->engine->host.send_to_links = drain_link;
    for (struct slice rest = {(const char *)data, size}; rest.len > 0;) {
        size_t len = strnlen(rest.data, rest.len);
        take_piece(fixture, (struct slice){rest.data, len});
        rest = slice_after(rest, len + (len < rest.len));
    }
    struct link *link = open_link(fixture);
    if (link != NULL)
        link_drop(link, "the input has ended");
    subject_close(&subject);
    return 0;
}
