#include "proto/allocator.h"

#include <mimalloc.h>

/* The sanitizers bring their own allocator. */
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define HAS_MIMALLOC 0
#else
#define HAS_MIMALLOC 1
#endif

enum {
    USUAL_DECOMMIT_DELAY_MS = 25
};

void allocator_release(void)
{
#if HAS_MIMALLOC
    mi_collect(true);
#endif
}

/* For Debian 12's mimalloc, whose mi_collect leaves what was freed a moment ago. */
static void set_decommit_delay(long delay_ms)
{
#if HAS_MIMALLOC && MI_MALLOC_VERSION == 209
    mi_option_set(mi_option_decommit_delay, delay_ms);
#else
    (void)delay_ms;
#endif
}

void allocator_begin_haste(void)
{
    set_decommit_delay(0);
}

void allocator_end_haste(void)
{
    set_decommit_delay(USUAL_DECOMMIT_DELAY_MS);
}
