#include "node/server/sockets/dns.h"

#include "proto/memory.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/eventfd.h>
#include <unistd.h>

/* getaddrinfo cannot be interrupted, so its thread may outlive the caller's interest. The last to
 * let go frees the lookup. */
struct dns_lookup {
    atomic_int holders;
    atomic_int status;
    int done_event;
    char *host;
    int port;
    struct addrinfo *addresses;

    struct ev_loop *loop;
    ev_io ready;
    dns_lookup_fn *done;
    void *context;
};

static int resolve(const char *host, int port, int flags, struct addrinfo **addresses)
{
    char service[8];
    snprintf(service, sizeof service, "%d", port);
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV | flags};
    return getaddrinfo(host, service, &hints, addresses);
}

struct addrinfo *dns_parse_numeric(const char *host, int port)
{
    struct addrinfo *addresses = NULL;
    return resolve(host, port, AI_NUMERICHOST, &addresses) == 0 ? addresses : NULL;
}

static void destroy(struct dns_lookup *lookup)
{
    if (lookup->addresses != NULL)
        freeaddrinfo(lookup->addresses);
    if (lookup->done_event >= 0)
        close(lookup->done_event);
    free(lookup->host);
    free(lookup);
}

static void let_go(struct dns_lookup *lookup)
{
    if (--lookup->holders == 0)
        destroy(lookup);
}

static void *resolve_on_thread(void *context)
{
    struct dns_lookup *lookup = context;
    lookup->status = resolve(lookup->host, lookup->port, 0, &lookup->addresses);
    eventfd_write(lookup->done_event, 1);
    let_go(lookup);
    return NULL;
}

void dns_lookup_cancel(struct dns_lookup *lookup)
{
    ev_io_stop(lookup->loop, &lookup->ready);
    let_go(lookup);
}

static void on_resolved(struct ev_loop *loop, ev_io *watcher, int events)
{
    (void)loop, (void)events;
    struct dns_lookup *lookup = CONTAINER_OF(watcher, struct dns_lookup, ready);
    const char *problem = lookup->status != 0 ? gai_strerror(lookup->status) : NULL;
    struct addrinfo *addresses = lookup->addresses;
    lookup->addresses = NULL;
    lookup->done(lookup->context, addresses, problem);
    dns_lookup_cancel(lookup);
}

struct dns_lookup *dns_lookup_start(struct ev_loop *loop, const char *host, int port,
                                    dns_lookup_fn *done, void *context)
{
    struct dns_lookup *lookup = memory_allocate(sizeof *lookup);
    *lookup = (struct dns_lookup){.holders = 2,
                                  .host = memory_copy_text(slice_of(host)),
                                  .port = port,
                                  .loop = loop,
                                  .done = done,
                                  .context = context};
    pthread_t thread = 0;
    lookup->done_event = eventfd(0, EFD_CLOEXEC);
    int error =
        lookup->done_event < 0 ? errno : pthread_create(&thread, NULL, resolve_on_thread, lookup);
    if (error != 0) {
        destroy(lookup);
        errno = error;
        return NULL;
    }
    pthread_detach(thread);
    ev_io_init(&lookup->ready, on_resolved, lookup->done_event, EV_READ);
    ev_io_start(loop, &lookup->ready);
    return lookup;
}
