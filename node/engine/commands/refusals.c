#include "node/engine/commands/refusals.h"

enum {
    QUOTED_LEN_MAX = 128,
    HTTP_WARNING_INTERVAL_US = 60 * 1000 * 1000,
};

static int quoted_len(struct slice text, size_t used)
{
    return (int)(text.len < QUOTED_LEN_MAX - used ? text.len : QUOTED_LEN_MAX - used);
}

/* A web page can make a browser send commands in the body of a request, as often as it likes. */
static void close_web_client(struct engine *engine, struct client *client)
{
    if (engine->state.now_us >= engine->next_http_warning_us) {
        engine->next_http_warning_us = engine->state.now_us + HTTP_WARNING_INTERVAL_US;
        log_warning(engine->log, "Closing %s: it speaks HTTP. This is logged once a minute at most",
                    client->address);
    }
    client_close(client);
}

void refuse_unknown(struct call *call)
{
    const struct slice *argv = call->argv;
    struct buffer text = {0};
    if (command_find(&call->engine->commands, argv[0]) != NULL) {
        command_append_upper_case(&text, argv[0]);
        reply_errorf(call->reply, "ERR unknown subcommand '%.*s'. Try %.*s HELP.",
                     quoted_len(argv[1], 0), argv[1].data, SLICE_FORMAT(text));
    } else if (slice_is(argv[0], "post") || slice_is(argv[0], "host:")) {
        close_web_client(call->engine, call->client);
    } else {
        for (size_t i = 1; i < call->argc && text.len < QUOTED_LEN_MAX; i++)
            buffer_printf(&text, "'%.*s' ", quoted_len(argv[i], text.len), argv[i].data);
        reply_errorf(call->reply, "ERR unknown command '%.*s'%s%.*s", quoted_len(argv[0], 0),
                     argv[0].data, call->argc > 1 ? ", with args beginning with: " : "",
                     SLICE_FORMAT(buffer_slice(&text)));
    }
    buffer_free(&text);
}

void refusal_hide_cause(struct buffer *output, size_t mark)
{
    size_t end = mark;
    while (end < output->len && output->data[end] > ' ')
        end++;
    output->len = end;
    buffer_append(output, SLICE(" This node is not ready. Authenticate to see why\r\n"));
}

void refusal_abort_transaction(struct buffer *output, size_t mark)
{
    struct slice error = slice_after(buffer_slice(output), mark + 1);
    if (error.len > 4 && memcmp(error.data, "ERR ", 4) == 0) {
        memmove(output->data + mark + 1, error.data + 4, error.len - 4);
        output->len -= 4;
    }
    buffer_insert(output, mark + 1, SLICE("EXECABORT Transaction discarded because of: "));
}
