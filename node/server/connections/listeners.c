#include "node/server/connections/listeners.h"

#include "node/clients/auth/acl.h"
#include "node/server/connections/connection.h"
#include "node/server/sockets/listening.h"
#include "node/server/sockets/tls.h"
#include "proto/memory.h"

#include <errno.h>
#include <grp.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

enum {
    LISTENERS_MAX = 2 * CONFIG_LIST_MAX + 1,
    ACCEPTS_PER_TURN = 256,
};

#define ACCEPT_RETRY_SECONDS 0.1

struct listener {
    ev_io watcher;
    bool uses_tls;
};

struct listeners {
    struct server *server;
    struct listener sockets[LISTENERS_MAX];
    size_t count;
    char *unix_path;
    ev_timer retry;
};

static struct client *open_over_network(struct server *server, struct channel channel,
                                        const struct sockaddr *peer, socklen_t peer_len)
{
    char address[ADDRESS_TEXT_MAX];
    char local_address[ADDRESS_TEXT_MAX];
    struct sockaddr_storage own = {0};
    socklen_t own_len = sizeof own;
    getsockname(channel.descriptor, (struct sockaddr *)&own, &own_len);
    address_format((struct sockaddr *)&own, own_len, local_address);
    address_format(peer, peer_len, address);
    channel_tune(&channel, server->config->tcp_keepalive_seconds);
    return connection_open(server, channel, address, local_address);
}

bool listeners_serve_only_loopback(const struct server *server)
{
    return server->config->protected_mode && server->engine->acl->default_user->no_password;
}

static void accept_client(struct listeners *listeners, struct channel channel, bool uses_tls,
                          const struct sockaddr *peer, socklen_t peer_len)
{
    struct server *server = listeners->server;
    if (server->engine->clients.count >= server->config->maxclients) {
        if (!uses_tls)
            channel_write(&channel, SLICE("-ERR max number of clients reached\r\n"));
        channel_close(&channel);
        server->engine->clients.stats.rejected_connections++;
        return;
    }
    if (uses_tls)
        tls_accept(server->tls, &channel);
    struct client *client;
    if (peer->sa_family == AF_UNIX) {
        char address[ADDRESS_TEXT_MAX];
        snprintf(address, sizeof address, "%s:0", listeners->unix_path);
        client = connection_open(server, channel, address, address);
        client->is_unix = true;
    } else {
        client = open_over_network(server, channel, peer, peer_len);
    }
    client->is_local = client->is_unix || address_is_loopback(peer);
    if (!client->is_local && listeners_serve_only_loopback(server)) {
        reply_error(&client->reply, PROTECTED_MODE_ERROR);
        client_close_after_replies(client);
        server->engine->clients.stats.rejected_connections++;
    }
}

static void set_accepting(struct listeners *listeners, bool accepting)
{
    for (size_t i = 0; i < listeners->count; i++)
        (accepting ? ev_io_start : ev_io_stop)(listeners->server->loop,
                                               &listeners->sockets[i].watcher);
}

static void on_retry(struct ev_loop *loop, ev_timer *watcher, int events)
{
    (void)loop, (void)events;
    set_accepting(CONTAINER_OF(watcher, struct listeners, retry), true);
}

static void on_acceptable(struct ev_loop *loop, ev_io *watcher, int events)
{
    (void)events;
    struct listeners *listeners = watcher->data;
    engine_read_time(listeners->server->engine);
    for (size_t i = 0; i < ACCEPTS_PER_TURN; i++) {
        struct sockaddr_storage peer = {0};
        socklen_t len = sizeof peer;
        int descriptor =
            accept4(watcher->fd, (struct sockaddr *)&peer, &len, SOCK_NONBLOCK | SOCK_CLOEXEC);
        if (descriptor >= 0) {
            accept_client(listeners, (struct channel){.descriptor = descriptor},
                          CONTAINER_OF(watcher, struct listener, watcher)->uses_tls,
                          (struct sockaddr *)&peer, len);
            continue;
        }
        if (listening_is_starved(errno)) {
            log_warning(listeners->server->log, "Cannot accept a connection: %s", strerror(errno));
            set_accepting(listeners, false);
            ev_timer_stop(loop, &listeners->retry);
            ev_timer_set(&listeners->retry, ACCEPT_RETRY_SECONDS, 0);
            ev_timer_start(loop, &listeners->retry);
        }
        return;
    }
}

static void add_listener(struct listeners *listeners, int descriptor, bool uses_tls)
{
    struct listener *listener = &listeners->sockets[listeners->count++];
    listener->uses_tls = uses_tls;
    ev_io_init(&listener->watcher, on_acceptable, descriptor, EV_READ);
    listener->watcher.data = listeners;
}

/* A socket file that nobody answers on is left over from a crash. */
static void remove_dead_socket(const struct sockaddr_un *address)
{
    struct stat status;
    if (lstat(address->sun_path, &status) != 0 || !S_ISSOCK(status.st_mode))
        return;
    struct channel probe;
    if (!channel_connect(&probe, (const struct sockaddr *)address, sizeof *address) &&
        errno == ECONNREFUSED)
        unlink(address->sun_path);
    channel_close(&probe);
}

static bool give_to_group(const char *path, const char *name, struct buffer *error)
{
    const struct group *group = getgrnam(name);
    if (group != NULL && chown(path, (uid_t)-1, group->gr_gid) == 0)
        return true;
    buffer_printf(error, "Cannot give %s to unixsocketgroup %s: %s", path, name,
                  group == NULL ? "there is no such group" : strerror(errno));
    return false;
}

static bool listen_on_path(struct listeners *listeners, const char *path, struct buffer *error)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    unsigned mode = listeners->server->config->unixsocketperm;
    const char *group = listeners->server->config->unixsocketgroup;
    errno = ENAMETOOLONG;
    if (strlen(path) < sizeof address.sun_path) {
        slice_copy_to(address.sun_path, slice_of(path));
        remove_dead_socket(&address);
        int descriptor = listening_open_at(listeners->server->config, (struct sockaddr *)&address,
                                           sizeof address);
        if (descriptor >= 0) {
            add_listener(listeners, descriptor, false);
            listeners->unix_path = memory_copy_text(slice_of(path));
            if (group[0] != '\0' && !give_to_group(path, group, error))
                return false;
            if (mode == 0 || chmod(path, mode) == 0)
                return true;
        }
    }
    buffer_printf(error, "Cannot listen on %s: %s", path, strerror(errno));
    return false;
}

static void close_all(struct listeners *listeners)
{
    set_accepting(listeners, false);
    while (listeners->count > 0)
        close(listeners->sockets[--listeners->count].watcher.fd);
    if (listeners->unix_path != NULL)
        unlink(listeners->unix_path);
    free(listeners->unix_path);
    listeners->unix_path = NULL;
}

static bool listen_on_port(struct listeners *listeners, int port, bool uses_tls,
                           struct buffer *error)
{
    struct listening opened;
    if (!listening_open(&opened, listeners->server->config, uses_tls ? "tls-port" : "port", port,
                        error))
        return false;
    for (size_t i = 0; i < opened.count; i++)
        add_listener(listeners, opened.descriptors[i], uses_tls);
    return true;
}

bool listeners_open(struct listeners *listeners, struct buffer *error)
{
    const struct config *config = listeners->server->config;
    close_all(listeners);
    if (!listen_on_port(listeners, config->port, false, error) ||
        !listen_on_port(listeners, config->tls_port, true, error))
        return false;
    if (config->unixsocket[0] != '\0' && !listen_on_path(listeners, config->unixsocket, error))
        return false;
    if (listeners->count == 0) {
        buffer_printf(error, "Nothing to listen on: set port and bind, or unixsocket");
        return false;
    }
    set_accepting(listeners, true);
    return true;
}

static bool reopen(void *listeners, struct buffer *error)
{
    return listeners_open(listeners, error);
}

struct listeners *listeners_create(struct server *server)
{
    struct listeners *listeners = memory_zeroed(1, sizeof *listeners);
    listeners->server = server;
    ev_init(&listeners->retry, on_retry);
    config_listen(server->config, "port tls-port bind", reopen, listeners);
    return listeners;
}

void listeners_destroy(struct listeners *listeners)
{
    close_all(listeners);
    ev_timer_stop(listeners->server->loop, &listeners->retry);
    free(listeners);
}
