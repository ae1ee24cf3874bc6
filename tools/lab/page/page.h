/* The page's HTTP server, on the lab's event loop. */
#pragma once

#include "tools/lab/cluster/control.h"

/* Takes over a listening socket. */
struct page *page_open(struct lab *lab, struct control *control, int listener_fd,
                       struct failure *failure);
/* These accept NULL. It starts once the cluster is ready, and closes before an audit does. */
void page_start(struct page *page);
void page_tick(struct page *page);
void page_close(struct page *page);
