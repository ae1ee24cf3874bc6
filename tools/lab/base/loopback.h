/* TCP sockets on 127.0.0.1. All are non-blocking; -1 with errno is a failure. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#define LOOPBACK "127.0.0.1"
/* Where the processes listen, on the same ports, while the lab stands before them on LOOPBACK. */
#define LOOPBACK_INNER "127.0.0.2"
#define PORT_MAX 65535

/* Binds the port (0: any free one) without listening. A server can still listen there, and the
 * kernel does not lend the port to anyone else while that server is down. */
int loopback_reserve(int port);
int loopback_listen(int port);
int loopback_accept(int listener);
int loopback_connect_inner(int port);
int loopback_port(int fd);
int loopback_peer_port(int fd);
/* To a Unix socket. */
int local_socket_connect(const char *path);

/* The inode of the socket at the other end of a connection, or 0. */
ino_t loopback_peer_inode(int fd);
/* In whichever network namespace the process is. */
bool process_listens(pid_t pid, const char *host, int port);
bool process_holds_socket(pid_t pid, ino_t inode);
