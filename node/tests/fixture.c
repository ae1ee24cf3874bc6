#include "node/tests/fixture.h"

#include "node/clients/commands.h"
#include "proto/memory.h"
#include "proto/words.h"

int fixture_set_up(void **state)
{
    struct fixture *fixture = memory_zeroed(1, sizeof *fixture);
    config_init(&fixture->config);
    fixture->store = store_create(fixture->config.databases, 1);
    fixture->store->now_ms = FIXTURE_START_MS;
    fixture->hub = hub_create(fixture->store, &fixture->config, NULL);
    commands_add_all(&fixture->hub->commands);
    client_init(&fixture->client, fixture->hub, "client:1", "node:1");
    client_init(&fixture->other, fixture->hub, "client:2", "node:1");
    *state = fixture;
    return 0;
}

int fixture_tear_down(void **state)
{
    struct fixture *fixture = *state;
    client_release(&fixture->client);
    client_release(&fixture->other);
    hub_destroy(fixture->hub);
    store_destroy(fixture->store);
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
        dispatch_one(client, BUFFER_ITEMS(&words, struct slice),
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
