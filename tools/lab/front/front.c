#include "tools/lab/front/front.h"

#include "proto/memory.h"
#include "tools/lab/base/flow.h"
#include "tools/lab/base/loopback.h"
#include "tools/lab/front/conversation.h"

#include <openssl/ssl.h>
#include <stdio.h>

struct connection {
    LIST_ENTRY(connection) siblings;
    struct front *front;
    struct front_target *target;
    struct stream application;
    struct stream node;
    struct flow requests;
    struct flow replies;
    struct conversation conversation;
};

static void connection_close(struct connection *connection)
{
    conversation_end(&connection->conversation);
    flow_stop(&connection->requests);
    flow_stop(&connection->replies);
    stream_close(&connection->application);
    stream_close(&connection->node);
    LIST_REMOVE(connection, siblings);
    free(connection);
}

static struct client_faults *find_named(struct front *front, const char *name)
{
    for (size_t i = 0; *name != '\0' && i < FAULTY_NAMES_MAX; i++)
        if (strcmp(front->named[i].name, name) == 0)
            return &front->named[i].faults;
    return &front->none;
}

static int64_t tighter_rate(int64_t one, int64_t other)
{
    return one == 0 || (other != 0 && other < one) ? other : one;
}

static void connection_review(struct connection *connection)
{
    struct conversation *conversation = &connection->conversation;
    struct client_faults *of_node = &connection->target->faults;
    struct client_faults *of_name = find_named(connection->front, conversation->client.name);
    conversation->faults[FAULTS_OF_NODE] = of_node;
    conversation->faults[FAULTS_OF_NAME] = of_name;
    conversation->commands = client_faults_any(of_node) || client_faults_any(of_name)
                                 ? connection->front->commands
                                 : NULL;
    struct shaping shaping = {
        .stalled = of_node->stalled || of_name->stalled,
        .bytes_per_second = tighter_rate(of_node->bytes_per_second, of_name->bytes_per_second)};
    flow_shape(&connection->requests, shaping);
    shaping.delay_ms = of_node->delay_ms + of_name->delay_ms;
    flow_shape(&connection->replies, shaping);
}

static void on_renamed(void *context)
{
    connection_review(context);
}

static void filter_requests(void *context, struct slice bytes, struct buffer *out)
{
    struct connection *connection = context;
    conversation_take_requests(&connection->conversation, bytes, out);
}

static void filter_replies(void *context, struct slice bytes, struct buffer *out)
{
    struct connection *connection = context;
    conversation_take_replies(&connection->conversation, bytes, out);
    if (connection->conversation.lost_a_reply)
        flow_break_off(&connection->replies);
}

static void on_ending(void *context)
{
    struct connection *connection = context;
    if (connection->replies.finished)
        connection_close(connection);
}

void front_accept(struct front *front, struct front_target *target, int fd, SSL_CTX *tls)
{
    struct stream application = {.fd = fd};
    int node_fd = local_socket_connect(target->socket_path);
    if (node_fd < 0) {
        stream_abort(&application);
        stream_close(&application);
        return;
    }
    if (tls != NULL) {
        if ((application.tls = SSL_new(tls)) == NULL)
            memory_exhausted(0);
        SSL_set_fd(application.tls, fd);
        SSL_set_accept_state(application.tls);
    }
    struct connection *connection = memory_allocate(sizeof *connection);
    struct flow flow = {.loop = front->loop, .context = connection, .on_ending = on_ending};
    struct front_client client = {
        .id = ++front->opened_count, .node = target->name, .port = loopback_peer_port(fd)};
    *connection = (struct connection){.front = front,
                                      .target = target,
                                      .application = application,
                                      .node = {.fd = node_fd},
                                      .requests = flow,
                                      .replies = flow,
                                      .conversation = {.client = client,
                                                       .observer = front->observer,
                                                       .on_renamed = on_renamed,
                                                       .owner = connection}};
    connection->requests.source = connection->replies.sink = &connection->application;
    connection->requests.sink = connection->replies.source = &connection->node;
    connection->requests.filter = filter_requests;
    connection->replies.filter = filter_replies;
    LIST_INSERT_HEAD(&front->connections, connection, siblings);
    conversation_begin(&connection->conversation);
    flow_start(&connection->requests);
    flow_start(&connection->replies);
    connection_review(connection);
}

void front_observe(struct front *front, const struct front_observer *observer)
{
    struct connection *connection;
    LIST_FOREACH (connection, &front->connections, siblings)
        conversation_drop_observer(&connection->conversation);
    front->observer = observer;
}

struct client_faults *front_faults_of(struct front *front, const char *name)
{
    struct client_faults *found = find_named(front, name);
    if (found != &front->none)
        return found;
    for (struct named_faults *slot = front->named; slot < front->named + FAULTY_NAMES_MAX; slot++)
        if (!client_faults_any(&slot->faults)) {
            snprintf(slot->name, sizeof slot->name, "%s", name);
            return &slot->faults;
        }
    return NULL;
}

void front_review(struct front *front)
{
    struct connection *connection;
    LIST_FOREACH (connection, &front->connections, siblings)
        connection_review(connection);
}

size_t front_reset(struct front *front, const struct front_target *target, const char *name)
{
    size_t count = 0;
    for (struct connection *it = LIST_FIRST(&front->connections), *next; it != NULL; it = next) {
        next = LIST_NEXT(it, siblings);
        if ((target == NULL || it->target == target) &&
            (name == NULL || strcmp(it->conversation.client.name, name) == 0)) {
            stream_abort(&it->application);
            connection_close(it);
            count++;
        }
    }
    return count;
}

void front_close(struct front *front)
{
    front_reset(front, NULL, NULL);
    json_decref(front->commands);
    front->commands = NULL;
}
