/* A private IP network. Each host is a network namespace with one TUN device, and the lab is the
 * switch between them, so a fault loses or delays real packets. Nothing has a name or a route out:
 * the kernel clears all of it away when the lab and its processes end. Needs root. */
#pragma once

#include "tools/common/failure.h"
#include "tools/lab/base/faults.h"

#include <ev.h>
#include <netinet/in.h>
#include <sys/queue.h>

/* Ready once it has a loop. */
struct network {
    struct ev_loop *loop;
    LIST_HEAD(, network_host) hosts;
};

struct network_host {
    const struct faults *faults;
    int served_port; /* lag delays what comes from it */

    struct network *network; /* NULL unless attached */
    LIST_ENTRY(network_host) siblings;
    struct in_addr address;
    int namespace_fd;
    ev_io device;
    TAILQ_HEAD(packets, packet) delayed; /* on their way here */
    size_t delayed_count;
    ev_timer due;
};

/* All addresses share their first three bytes. Detach the host after a failure too. */
bool network_attach(struct network *network, struct network_host *host, const char *address,
                    struct failure *failure);
void network_detach(struct network_host *host);
