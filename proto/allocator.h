/* The allocator behind malloc in a node. */
#pragma once

/* Gives the system the memory that the calling thread has freed. */
void allocator_release(void);
/* What is freed in between goes back at once, and not in some later call, which may never come. */
void allocator_begin_haste(void);
void allocator_end_haste(void);
