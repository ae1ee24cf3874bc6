#include "tools/lab/cluster/ports.h"

#include "tools/lab/base/loopback.h"

#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

void ports_explain(int port, const char *option, struct failure *failure)
{
    if (errno == EADDRINUSE)
        failure_set(failure,
                    "port %d is already in use: stop what listens there, or choose another with "
                    "%s (0 picks a free one)",
                    port, option);
    else
        failure_set(failure, "cannot use port %d: %s; choose another with %s", port,
                    strerror(errno), option);
}

static void hold(struct node *node, enum port_use use, int fd)
{
    node->ports[use] = (struct port){.node = node, .number = loopback_port(fd), .holder_fd = fd};
}

static bool reserve(struct node *node, enum port_use use, int number, struct failure *failure)
{
    int fd = loopback_reserve(number);
    if (fd < 0)
        ports_explain(number, use == PORT_TLS ? "--set tls-port" : "--port", failure);
    else
        hold(node, use, fd);
    return fd >= 0;
}

bool ports_reserve(struct node *node, int public_fd, struct failure *failure)
{
    const struct options *options = &node->lab->options;
    hold(node, PORT_PUBLIC, public_fd);
    node->port = node->ports[PORT_PUBLIC].number;
    if (node->kind != NODE_DATA)
        return node->kind == NODE_SENTINEL || reserve(node, PORT_LINK, 0, failure);
    int tls_port = options_tls_port(options);
    /* Under etcd, clients are sent to the address that nodes dial, so it is the public one. */
    return (tls_port == 0 ||
            reserve(node, PORT_TLS, tls_port + (int)(node - node->lab->nodes), failure)) &&
           (options->etcd || reserve(node, PORT_LINK, 0, failure)) &&
           (!options->tls || reserve(node, PORT_PLAIN, 0, failure));
}

void ports_release(struct node *node)
{
    ports_refuse(node);
    for (struct port *port = node->ports; port < node->ports + PORT_USES; port++)
        if (port->number != 0)
            close(port->holder_fd);
}

static const struct faults *identify_caller(struct lab *lab, int fd)
{
    ino_t inode = loopback_peer_inode(fd);
    if (inode == 0)
        return NULL;
    for (EACH_PROCESS(node, lab))
        if (node->pid != 0 && process_holds_socket(node->pid, inode)) {
            lab->traced_a_link = true;
            return &node->faults;
        }
    return NULL;
}

static int inner_link_port(const struct node *node)
{
    const char *uses_tls = options_setting(&node->lab->options, "tls-replication");
    int tls_port = node->ports[PORT_TLS].number;
    return tls_port != 0 && uses_tls != NULL && strcasecmp(uses_tls, "yes") == 0 ? tls_port
                                                                                 : node->port;
}

static void on_caller(struct ev_loop *loop, ev_io *listener, int events)
{
    (void)loop, (void)events;
    struct port *port = listener->data;
    struct node *node = port->node;
    struct lab *lab = node->lab;
    int fd = loopback_accept(listener->fd);
    if (fd < 0)
        return;
    if (node->kind == NODE_ETCD) {
        relay_accept(&node->relay, fd, identify_caller(lab, fd), port->number);
        return;
    }
    const struct faults *peer =
        port->number == node_link_port(node) ? identify_caller(lab, fd) : NULL;
    bool speaks_tls =
        port == &node->ports[PORT_TLS] || (lab->options.tls && port != &node->ports[PORT_PLAIN]);
    if (peer != NULL)
        relay_accept(&node->relay, fd, peer, inner_link_port(node));
    else
        front_accept(&lab->front, &node->front, fd, speaks_tls ? lab->access.tls : NULL);
}

bool ports_listen(struct node *node, struct failure *failure)
{
    if (node->kind == NODE_SENTINEL || (node->kind == NODE_ETCD && node->lab->options.namespaces))
        return true;
    for (struct port *port = node->ports; port < node->ports + PORT_USES; port++) {
        if (port->number == 0 || ev_is_active(&port->listener))
            continue;
        int fd = loopback_listen(port->number);
        if (fd < 0) {
            ports_explain(port->number, "--port", failure);
            return false;
        }
        ev_io_init(&port->listener, on_caller, fd, EV_READ);
        port->listener.data = port;
        ev_io_start(node->lab->loop, &port->listener);
    }
    return true;
}

void ports_refuse(struct node *node)
{
    for (struct port *port = node->ports; port < node->ports + PORT_USES; port++)
        if (ev_is_active(&port->listener)) {
            ev_io_stop(node->lab->loop, &port->listener);
            /* A child that was just forked may still share the socket. */
            shutdown(port->listener.fd, SHUT_RDWR);
            close(port->listener.fd);
        }
}
