/* Redis's fields about what lapse does not do: fork, rehash whole tables, resize reply buffers on a
 * timer, keep MIGRATE's sockets, write on a replica. Monitors read them by name. */
#include "node/admin/common/info_text.h"
#include "node/admin/info/sections.h"

static const char *const CLIENTS[] = {"cluster_connections", NULL};
static const char *const MEMORY[] = {"allocator_muzzy", "mem_cluster_links",
                                     "mem_overhead_db_hashtable_rehashing", NULL};
static const char *const PERSISTENCE[] = {
    "current_cow_peak",
    "current_cow_size",
    "current_cow_size_age",
    "rdb_last_cow_size",
    "aof_last_cow_size",
    "module_fork_in_progress",
    "module_fork_last_cow_size",
    "rdb_last_load_keys_expired", /* they are loaded, and expire as any others */
    NULL};
static const char *const STATS[] = {"latest_fork_usec",         "total_forks",
                                    "migrate_cached_sockets",   "slave_expires_tracked_keys",
                                    "unexpected_error_replies", "reply_buffer_shrinks",
                                    "reply_buffer_expands",     NULL};

static void write_zeroes(void *names, struct buffer *text)
{
    for (const char *const *name = names; *name != NULL; name++)
        info_count(text, *name, 0);
}

void info_add_absent(struct admin *admin)
{
    admin_add_info(admin, "clients", write_zeroes, (void *)CLIENTS);
    admin_add_info(admin, "memory", write_zeroes, (void *)MEMORY);
    admin_add_info(admin, "persistence", write_zeroes, (void *)PERSISTENCE);
    admin_add_info(admin, "stats", write_zeroes, (void *)STATS);
}
