/* TCP sockets on 127.0.0.1. All are non-blocking; -1 with errno is a failure. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#define LOOPBACK "127.0.0.1"
#define PORT_MAX 65535

/* Binds the port (0: any free one) without listening. A server can still listen there, and the
 * kernel does not lend the port to anyone else while that server is down. */
int loopback_reserve(int port);
int loopback_listen(int port);
int loopback_accept(int listener);
int loopback_connect(int port);
int loopback_port(int fd);

/* The inode of the socket at the other end of a connection, or 0. */
ino_t loopback_peer_inode(int fd);
bool process_holds_socket(pid_t pid, ino_t inode);
