/* The members of the lab's etcd. */
#pragma once

#include "tools/lab/cluster/lab.h"

/* Appends a member's configuration file. */
void etcd_configure(const struct node *member, struct buffer *config);
/* Appends the members' client URLs, with commas. */
void etcd_append_urls(struct lab *lab, struct buffer *out);
/* Whether a majority of the members run and hear each other, and the node reaches one of those. */
bool etcd_serves(const struct node *node);
