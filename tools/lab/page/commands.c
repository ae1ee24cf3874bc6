#include "tools/lab/page/commands.h"

#include "proto/memory.h"
#include "tools/common/duration.h"
#include "tools/common/text.h"
#include "tools/lab/base/output.h"
#include "tools/lab/cluster/journal.h"
#include "tools/lab/cluster/status.h"
#include "tools/lab/page/line.h"

enum {
    SHOWN_BYTES = 60
};

struct command {
    struct lab *lab;
    char node[sizeof((struct node *)NULL)->name];
    json_t *entry;
};

static void on_reply(redisAsyncContext *connection, void *answer, void *context)
{
    (void)connection;
    struct command *command = context;
    const redisReply *reply = answer;
    struct failure failure;
    bool failed = reply == NULL || reply->type == REDIS_REPLY_ERROR;
    if (reply == NULL)
        failure_set(&failure, "%s closed the connection without a reply, so it may have run",
                    command->node);
    else if (failed)
        failure_set(&failure, "%s answered %s", command->node, reply->str);
    if (!command->lab->stopping)
        lab_note(command->lab, "%s%s", failed ? "failed: " : "",
                 failed ? failure.text : status_text(command->entry, "text"));
    journal_settle(command->entry, failed ? failure.text : NULL);
    free(command);
}

static bool takes_commands(const struct node *node, struct failure *failure)
{
    if (node->kind != NODE_DATA)
        return FAIL(failure, "%s is no data node", node->name);
    return node_is_running(node) ||
           FAIL(failure, "%s is %s", node->name, node->paused ? "paused" : "down");
}

/* Frees the text. */
static struct command *begin(const struct node *node, struct buffer *text)
{
    struct command *command = memory_allocate(sizeof *command);
    *command = (struct command){node->lab, .entry = journal_add(node->lab, text_of(text))};
    memcpy(command->node, node->name, sizeof command->node);
    journal_start(command->entry);
    buffer_free(text);
    return command;
}

static void append_quoted(struct buffer *out, const char *text)
{
    buffer_append(out, SLICE(" \""));
    append_shortened(out, slice_of(text), SHOWN_BYTES);
    buffer_append_byte(out, '"');
}

static struct channel *writer_to(struct page_commands *commands, const struct node *node)
{
    struct lab *lab = commands->lab;
    struct channel *channel = &commands->writers[node - lab->nodes];
    if (channel->connection == NULL) {
        int port = lab->options.tls ? node->ports[PORT_PLAIN].number : node->port;
        *channel = (struct channel){.loop = lab->loop, .port = port, .login = lab->access.login};
        channel_send(channel, NULL, NULL, "CLIENT SETNAME page");
    }
    return channel;
}

static struct node *find_writable(struct lab *lab, const json_t *request, struct failure *failure)
{
    if (*status_text(request, "node") != '\0')
        return lab_find_node(lab, status_text(request, "node"), failure);
    size_t shard = shard_of_key(lab, slice_of(status_text(request, "key")));
    if (shard != SHARDS_MAX)
        return lab->primaries[shard];
    failure_set(failure, "no primary says that it has that key's slot");
    return NULL;
}

static bool parse_ttl(const char *text, int64_t *ttl_ms, struct failure *failure)
{
    if (*text == '\0')
        return true;
    return duration_parse(text, ttl_ms, failure) &&
           (*ttl_ms > 0 ||
            FAIL(failure, "a TTL is at least 1ms, not '%s': leave it empty for none", text));
}

bool page_commands_write(struct page_commands *commands, const json_t *request,
                         struct failure *failure)
{
    const char *key = status_text(request, "key");
    const char *value = json_string_value(json_object_get(request, "value"));
    int64_t ttl_ms = 0;
    if (*key == '\0')
        return FAIL(failure, "name a key");
    if (value == NULL && !json_is_null(json_object_get(request, "value")))
        return FAIL(failure, "a value is text, or null to delete the key");
    const struct node *node = find_writable(commands->lab, request, failure);
    if (node == NULL || !parse_ttl(status_text(request, "ttl"), &ttl_ms, failure) ||
        !takes_commands(node, failure))
        return false;
    struct buffer text = {0};
    buffer_printf(&text, "%s: %s", node->name, value != NULL ? "SET" : "DEL");
    append_quoted(&text, key);
    if (value != NULL)
        append_quoted(&text, value);
    if (value != NULL && ttl_ms > 0)
        buffer_printf(&text, " for %s", duration_format(ttl_ms).text);
    struct command *command = begin(node, &text);
    json_decref(commands->last_write);
    commands->last_write = json_incref(command->entry);
    const char *format = value == NULL ? "DEL %s" : ttl_ms > 0 ? "SET %s %s PX %lld" : "SET %s %s";
    channel_send(writer_to(commands, node), on_reply, command, format, key, value,
                 (long long)ttl_ms);
    return true;
}

bool page_commands_configure(struct page_commands *commands, struct gauges *gauges,
                             const json_t *request, struct failure *failure)
{
    const struct node *node = lab_find_node(commands->lab, status_text(request, "node"), failure);
    const char *name = status_text(request, "name");
    const char *value = status_text(request, "value");
    if (node == NULL || !takes_commands(node, failure))
        return false;
    if (!gauges_show_setting(name))
        return FAIL(failure, "the page changes only the settings that it shows");
    struct buffer text = {0};
    buffer_printf(&text, "%s: %s ", node->name, name);
    append_shortened(&text, slice_of(value), SHOWN_BYTES);
    gauges_configure(gauges, node, name, value, on_reply, begin(node, &text));
    return true;
}

void page_commands_close(struct page_commands *commands)
{
    for (size_t i = 0; i < NODES_MAX; i++)
        channel_close(&commands->writers[i]);
    json_decref(commands->last_write);
}
