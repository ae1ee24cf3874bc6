/* The proxy through which applications reach the nodes. It ends TLS, causes the faults of clients'
 * connections, and shows their traffic to an observer. */
#pragma once

#include "tools/lab/front/client_faults.h"
#include "tools/lab/front/observer.h"

#include <ev.h>
#include <openssl/types.h>
#include <sys/queue.h>

enum {
    CLIENT_NAME_MAX = 128,
    FAULTY_NAMES_MAX = 32
};

/* A node, as the front knows it. */
struct front_target {
    const char *name;
    const char *socket_path;
    struct client_faults faults;
};

struct named_faults {
    char name[CLIENT_NAME_MAX + 1];
    struct client_faults faults;
};

/* Ready once it has a loop. */
struct front {
    struct ev_loop *loop;
    json_t *commands; /* owned; needed for rejections and lost replies */
    struct named_faults named[FAULTY_NAMES_MAX];
    struct client_faults none;
    const struct front_observer *observer;
    int64_t opened_count;
    LIST_HEAD(, connection) connections;
};

/* Takes over an application's connection. `tls` is NULL for a plain one. */
void front_accept(struct front *front, struct front_target *target, int fd, SSL_CTX *tls);
/* It sees the connections that open from now on. A former observer sees its own close. */
void front_observe(struct front *front, const struct front_observer *observer);

/* The faults of the clients with that name, to be changed. NULL if too many names have some. */
struct client_faults *front_faults_of(struct front *front, const char *name);
/* To be called after any faults have changed. */
void front_review(struct front *front);
/* Resets the connections to that node or with that name, and counts them. NULL stands for any. */
size_t front_reset(struct front *front, const struct front_target *target, const char *name);
void front_close(struct front *front);
