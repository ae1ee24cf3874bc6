/* Turns a host's name into addresses without holding up the loop. */
#pragma once

#include <ev.h>
#include <netdb.h>

struct dns_lookup;

/* The addresses are the callee's, or NULL with a problem. The lookup is over. */
typedef void dns_lookup_fn(void *context, struct addrinfo *addresses, const char *problem);

/* NULL unless the host is an address already. Free the result with freeaddrinfo. */
struct addrinfo *dns_parse_numeric(const char *host, int port);
/* `done` is called once, from `loop`. NULL, with errno set, if it cannot start. */
struct dns_lookup *dns_lookup_start(struct ev_loop *loop, const char *host, int port,
                                    dns_lookup_fn *done, void *context);
/* Only before `done` is called. */
void dns_lookup_cancel(struct dns_lookup *lookup);
