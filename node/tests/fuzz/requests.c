/* A client's bytes, parsed and run. A replica must end with the same data. */
#include "node/clients/client/output.h"
#include "node/engine/turn/turn.h"
#include "node/store/keyspace/apply.h"
#include "node/tests/fuzz/fuzz.h"
#include "node/tests/sim/sim.h"
#include "proto/request.h"

static void send_to_replica(void *replica, const struct change *change)
{
    bool fits = store_apply(replica, change);
    assert(fits);
}

/* A second client takes over while the first is blocked or has gone. */
static void run_requests(struct fixture *fixture, struct slice input)
{
    struct engine *engine = fixture->engine;
    struct client clients[2];
    for (size_t i = 0; i < COUNT_OF(clients); i++)
        client_init(&clients[i], &engine->clients, "fuzzer:1", "node:1");
    struct request_parser parser = {.argument_len_max = engine->config->proto_max_bulk_len};
    size_t len;
    while (engine->phase == PHASE_SERVING &&
           request_parse(&parser, &(struct request_progress){0}, input, &len) == REQUEST_COMPLETE) {
        struct client *client = &clients[clients[0].state != CLIENT_READY];
        client_limit_reply(client);
        if (parser.arguments.len > 0)
            dispatch_one(engine, client, BUFFER_ITEMS(&parser.arguments, struct slice),
                         BUFFER_COUNT(&parser.arguments, struct slice));
        client->reply.bytes.len = 0;
        fixture->now_us += 1000;
        engine_end_turn(engine);
        request_parser_reset(&parser);
        input = slice_after(input, len);
    }
    request_parser_free(&parser);
    for (size_t i = 0; i < COUNT_OF(clients); i++)
        engine_release_client(engine, &clients[i]);
}

int fuzz_requests(const uint8_t *data, size_t size)
{
    struct subject subject;
    subject_open(&subject);
    struct store *primary = subject.fixture->store;
    struct store *replica = store_create(primary->database_count, primary->seed);
    struct store_observer observer = {.on_change = send_to_replica, .context = replica};
    store_observe(primary, &observer);

    run_requests(subject.fixture, (struct slice){(const char *)data, size});

    assert(digest_of_store(primary) == digest_of_store(replica));
    store_unobserve(primary, &observer);
    store_destroy(replica);
    subject_close(&subject);
    return 0;
}
