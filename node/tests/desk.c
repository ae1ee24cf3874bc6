#include "node/tests/desk.h"

#include "node/clients/commands.h"
#include "proto/memory.h"
#include "proto/words.h"

int desk_set_up(void **state)
{
    struct desk *desk = memory_zeroed(1, sizeof *desk);
    config_init(&desk->config);
    desk->store = store_create(desk->config.databases, 1);
    desk->store->now_ms = DESK_START_MS;
    desk->hub = hub_create(desk->store, &desk->config, NULL);
    commands_add_all(&desk->hub->commands);
    client_init(&desk->client, desk->hub, "client:1", "desk:1");
    client_init(&desk->other, desk->hub, "client:2", "desk:1");
    *state = desk;
    return 0;
}

int desk_tear_down(void **state)
{
    struct desk *desk = *state;
    client_release(&desk->client);
    client_release(&desk->other);
    hub_destroy(desk->hub);
    store_destroy(desk->store);
    config_free(&desk->config);
    buffer_free(&desk->text);
    free(desk);
    return 0;
}

const char *desk_run(struct desk *desk, struct client *client, const char *line)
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
    desk->text.len = 0;
    for (size_t i = 0; i + 2 < output->len; i++) {
        bool ends_line = output->data[i] == '\r' && output->data[i + 1] == '\n';
        buffer_append(&desk->text, ends_line ? SLICE(" ") : (struct slice){output->data + i, 1});
        i += ends_line;
    }
    buffer_append_byte(&desk->text, '\0');
    client->dropped_len += output->len;
    output->len = 0;
    return desk->text.data;
}
