#include "node/server/sockets/listening.h"

#include <errno.h>
#include <netdb.h>
#include <stdio.h>
#include <unistd.h>

int listening_open_at(const struct config *config, const struct sockaddr *address, socklen_t len)
{
    int descriptor = socket(address->sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (descriptor < 0)
        return -1;
    int yes = 1;
    setsockopt(descriptor, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes);
    if (address->sa_family == AF_INET6)
        setsockopt(descriptor, IPPROTO_IPV6, IPV6_V6ONLY, &yes, sizeof yes);
    if (bind(descriptor, address, len) == 0 && listen(descriptor, config->tcp_backlog) == 0)
        return descriptor;
    int cause = errno;
    close(descriptor);
    errno = cause;
    return -1;
}

static bool listen_on_host(struct listening *sockets, const struct config *config, const char *host,
                           const char *directive, int port, struct buffer *error)
{
    bool is_optional = host[0] == '-';
    host += is_optional;
    struct addrinfo hints = {.ai_family = strchr(host, ':') != NULL ? AF_INET6 : AF_INET,
                             .ai_socktype = SOCK_STREAM,
                             .ai_flags = AI_PASSIVE | AI_NUMERICSERV};
    char service[16];
    snprintf(service, sizeof service, "%d", port);
    struct addrinfo *found;
    bool is_any = strcmp(host, "*") == 0 || strcmp(host, "::*") == 0;
    int failure = getaddrinfo(is_any ? NULL : host, service, &hints, &found);
    if (failure != 0) {
        buffer_printf(error, "Cannot listen on %s: %s", host, gai_strerror(failure));
        return false;
    }
    int descriptor = listening_open_at(config, found->ai_addr, found->ai_addrlen);
    int cause = descriptor >= 0 ? 0 : errno;
    freeaddrinfo(found);
    if (descriptor >= 0)
        sockets->descriptors[sockets->count++] = descriptor;
    if (cause == 0 || (is_optional && (cause == EADDRNOTAVAIL || cause == EAFNOSUPPORT)))
        return true;
    buffer_printf(error, "Cannot listen on %s port %d: %s", host, port, strerror(cause));
    if (cause == EADDRINUSE)
        buffer_printf(error, ". Stop what uses it, or choose another with --%s", directive);
    return false;
}

bool listening_open(struct listening *sockets, const struct config *config, const char *directive,
                    int port, struct buffer *error)
{
    sockets->count = 0;
    for (size_t i = 0; i < config->bind.count && port != 0; i++) {
        if (!listen_on_host(sockets, config, config->bind.items[i], directive, port, error)) {
            listening_close(sockets);
            return false;
        }
    }
    return true;
}

void listening_close(struct listening *sockets)
{
    while (sockets->count > 0)
        close(sockets->descriptors[--sockets->count]);
}

bool listening_is_starved(int cause)
{
    return cause == EMFILE || cause == ENFILE || cause == ENOBUFS || cause == ENOMEM;
}
