/* Passwords, users and TLS: from the options to the front, the nodes' files and the lab's own
 * login. */
#pragma once

#include "tools/lab/cluster/lab.h"

bool access_open(struct lab *lab, struct failure *failure);
void access_close(struct access *access);

/* Appends a data node's directives, which follow those of --set. */
bool access_configure(const struct node *node, struct buffer *config, struct failure *failure);
/* Appends redis[s]://[default:PASSWORD@]127.0.0.1:PORT. */
void access_append_url(const struct node *node, struct buffer *out);
