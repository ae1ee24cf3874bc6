#include "node/tests/fixture.h"

#include "node/engine/turn/loading.h"
#include "proto/memory.h"
#include "proto/words.h"

static struct instant read_clocks(void *context, struct instant last)
{
    (void)last;
    const struct fixture *fixture = context;
    return (struct instant){FIXTURE_START_MS * US_PER_MS + fixture->now_us, fixture->now_us};
}

static int64_t read_clock_ns(void *context)
{
    const struct fixture *fixture = context;
    return fixture->now_us * 1000;
}

static void release_links(void *context)
{
    const struct fixture *fixture = context;
    struct replication *replication = &fixture->engine->sync.replication;
    while (!TAILQ_EMPTY(&replication->links))
        link_release(TAILQ_FIRST(&replication->links));
}

static void leave_replies(void *context)
{
    (void)context;
}

static bool copy_string(void *context, struct client *client, struct slice string)
{
    (void)context, (void)client, (void)string;
    return false;
}

static void refuse_link(void *context, struct client *client, struct link *link)
{
    (void)context;
    link_drop(link, "it has no socket");
    client_close_after_replies(client);
}

struct engine_host fixture_host(struct fixture *fixture)
{
    return (struct engine_host){
        .context = fixture,
        .disk = &fixture->disk.disk,
        .read_clocks = read_clocks,
        .read_clock_ns = read_clock_ns,
        .send_to_links = release_links,
        .send_replies = leave_replies,
        .serve_while_busy = leave_replies,
        .send_string = copy_string,
        .adopt_link = refuse_link,
    };
}

int fixture_set_up(void **state)
{
    struct fixture *fixture = memory_zeroed(1, sizeof *fixture);
    config_init(&fixture->config);
    assert_true(config_load_text(&fixture->config, "fixture",
                                 SLICE("save \"\"\nrecover-from-replicas no"), &fixture->text));
    fixture->log = (struct log){.config = &fixture->config, .capture = &fixture->logged};
    sim_disk_init(&fixture->disk, &fixture->random, &fixture->now_us);
    fixture->store = store_create(fixture->config.databases, 1);
    fixture->engine =
        engine_create(fixture->store, &fixture->config, &fixture->log, fixture_host(fixture), 1);
    assert_true(engine_open_files(fixture->engine, &fixture->text));
    engine_start(fixture->engine);
    fixture->store->is_logged = NULL; /* so that mirrors get every change in full */
    client_init(&fixture->client, &fixture->engine->clients, "client:1", "node:1");
    client_init(&fixture->other, &fixture->engine->clients, "client:2", "node:1");
    *state = fixture;
    return 0;
}

int fixture_tear_down(void **state)
{
    struct fixture *fixture = *state;
    engine_release_client(fixture->engine, &fixture->client);
    engine_release_client(fixture->engine, &fixture->other);
    release_links(fixture);
    engine_close_files(fixture->engine);
    engine_destroy(fixture->engine);
    sim_disk_wipe(&fixture->disk);
    buffer_free(&fixture->logged);
    config_free(&fixture->config);
    buffer_free(&fixture->text);
    free(fixture);
    return 0;
}

const char *fixture_run(struct fixture *fixture, struct client *client, const char *line)
{
    struct buffer words = {0};
    char *room = memory_allocate(strlen(line) + 1);
    assert_true(words_split(slice_of(line), room, &words));
    if (words.len > 0)
        dispatch_one(fixture->engine, client, BUFFER_ITEMS(&words, struct slice),
                     BUFFER_COUNT(&words, struct slice));
    free(room);
    buffer_free(&words);

    struct buffer *output = &client->reply.bytes;
    fixture->text.len = 0;
    for (size_t i = 0; i + 2 < output->len; i++) {
        bool ends_line = output->data[i] == '\r' && output->data[i + 1] == '\n';
        buffer_append(&fixture->text, ends_line ? SLICE(" ") : (struct slice){output->data + i, 1});
        i += ends_line;
    }
    buffer_append_byte(&fixture->text, '\0');
    client->dropped_len += output->len;
    output->len = 0;
    return fixture->text.data;
}
