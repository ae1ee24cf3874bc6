/* lapse-server: reads the command line, wires the parts of a node together, and runs them. */
#include "node/admin/admin.h"
#include "node/admin/memory_wiring.h"
#include "node/admin/persistence.h"
#include "node/admin/replication.h"
#include "node/admin/scripting_info.h"
#include "node/clients/commands.h"
#include "node/config/version.h"
#include "node/migration/follower.h"
#include "node/persist/offline.h"
#include "node/server/connections/listeners.h"
#include "node/server/peers/migrate.h"
#include "node/server/persister.h"
#include "node/server/process.h"
#include "node/server/replicator.h"
#include "node/server/shutdown.h"
#include "node/server/sockets/tls.h"

#include <stdio.h>
#include <stdlib.h>
#include <xxhash.h>

enum {
    ADMIN_TICK_US = 100 * 1000
};

static const char USAGE[] =
    "Usage: lapse-server [FILE.conf] [-] [--directive value ...]\n"
    "       lapse-server [FILE.conf] [--directive value ...] --check DATA-FILE\n"
    "       lapse-server [FILE.conf] [--directive value ...] --export-rdb OUT\n"
    "       lapse-server [FILE.conf] [--directive value ...] --export-valkey-rdb OUT\n"
    "       lapse-server --help | --version\n"
    "\n"
    "A Redis-compatible cache. Directives have Redis's names, and flags override the file.\n"
    "A lone - reads directives from standard input.\n"
    "\n"
    "Examples:\n"
    "  lapse-server --port 7000 --maxmemory 2gb --maxmemory-policy allkeys-lfu\n"
    "  lapse-server --port 7001 --dbfilename replica.rdb --replicaof 127.0.0.1 7000\n"
    "  lapse-server /etc/lapse/lapse.conf --loglevel verbose\n";

struct node {
    struct config config;
    struct log log;
    struct process process;
    struct store *store;
    struct hub *hub;
    struct server *server;
    struct sync_clients sync_clients;
    struct replicator *replicator;
    struct redis_follower *redis_follower;
    struct persister persister;
    struct migrator *migrator;
    struct memory_keeper *memory_keeper;
    struct admin *admin;
    struct scripting *scripting;
    struct server_module admin_ticker;
    int64_t next_tick_us;
};

static void shut_down(void *context, unsigned flags, struct client *client)
{
    const struct node *node = context;
    shutdown_begin(node->server->shutdown, flags, client);
}

static bool abort_shutdown(void *context)
{
    const struct node *node = context;
    return shutdown_abort(node->server->shutdown);
}

static int64_t date_us(void *context)
{
    const struct node *node = context;
    return sync_now_us(&node->sync_clients.sync) + node->store->date_offset_ms * US_PER_MS;
}

static int64_t tick_admin(void *context)
{
    struct node *node = context;
    if (node->hub->now_us >= node->next_tick_us) {
        node->next_tick_us = node->hub->now_us + ADMIN_TICK_US;
        admin_tick(node->admin);
        tls_reload_if_changed(node->server->tls, node->hub->now_us, &node->log);
    }
    return node->next_tick_us;
}

/* Nodes with the same hash-seed keep their keys in one order, and so can share a scan. */
static struct store *create_store(const struct config *config)
{
    const char *text = config->hash_seed;
    uint64_t seed = text[0] != '\0' ? XXH3_64bits(text, strlen(text)) : process_random_seed();
    struct store *store = store_create(config->databases, seed);
    store->random.state = process_random_seed();
    return store;
}

static void assemble(struct node *node)
{
    node->store = create_store(&node->config);
    node->hub = hub_create(node->store, &node->config, &node->log);
    node->server = server_create(node->hub, &node->config);
    commands_add_all(&node->hub->commands);
    node->scripting = scripting_create(node->hub);
    node->migrator = migrator_create(node->server);

    node->admin = admin_create(node->hub, &node->config,
                               (struct admin_host){
                                   .context = node,
                                   .shut_down = shut_down,
                                   .abort_shutdown = abort_shutdown,
                                   .date_us = date_us,
                               });
    node->replicator =
        replicator_create(node->server, &node->sync_clients, &node->log, process_random_seed());
    node->redis_follower = redis_follower_create(&node->sync_clients.sync, &node->log);
    scripting_add_to_admin(node->scripting, node->admin);
    replication_add_to_admin(&node->sync_clients, node->admin);
    persister_init(&node->persister, node->server, &node->sync_clients);
    persistence_add_to_admin(&node->persister.persistence, node->admin);
    node->memory_keeper = memory_keeper_create(node->server);
    memory_keeper_add_to_admin(node->memory_keeper, node->admin);
    node->admin_ticker = (struct server_module){.context = node, .work = tick_admin};
    server_add_module(node->server, &node->admin_ticker);
}

static void take_apart(struct node *node)
{
    persister_free(&node->persister);
    replicator_destroy(node->replicator);
    redis_follower_destroy(node->redis_follower);
    migrator_destroy(node->migrator);
    server_destroy(node->server);
    sync_clients_free(&node->sync_clients);
    memory_keeper_destroy(node->memory_keeper);
    admin_destroy(node->admin);
    scripting_destroy(node->scripting);
    hub_destroy(node->hub);
    store_destroy(node->store);
}

static void log_start(const struct node *node)
{
    log_notice(&node->log, "lapse " LAPSE_VERSION " is starting in %s", node->config.dir);
    struct buffer inert = {0};
    config_list_inert(&node->config, &inert);
    if (inert.len > 0)
        log_notice(&node->log, "These directives tune Redis's internals and have no effect: %.*s",
                   SLICE_FORMAT(inert));
    buffer_free(&inert);
}

static void on_loaded(void *context)
{
    struct node *node = context;
    process_announce_ready(&node->process);
    log_notice(&node->log, "Ready to accept connections");
}

static bool serve(struct node *node, struct buffer *error)
{
    log_start(node);
    assemble(node);
    bool has_run = admin_rename_commands(node->admin, error) &&
                   admin_load_users(node->admin, error) && tls_load(node->server->tls, error) &&
                   listeners_open(node->server->listeners, error) &&
                   persistence_open(&node->persister.persistence, error);
    if (has_run) {
        process_write_pidfile(&node->process);
        has_run = persister_load_and_run(&node->persister, on_loaded, node, error);
        process_announce_exit(&node->process);
    }
    if (has_run)
        log_notice(&node->log, "Stopped");
    else if (node->config.logfile[0] != '\0')
        log_warning(&node->log, "Cannot start: %.*s", SLICE_FORMAT(*error));
    take_apart(node);
    return has_run;
}

static bool run(struct node *node, int count, char **arguments, struct buffer *error)
{
    struct offline_task task;
    if (!offline_take_task(&task, &count, arguments, error) ||
        !config_load_arguments(&node->config, count, arguments, error))
        return false;
    config_hide_secret_arguments(count, arguments);
    if (task.tool != NULL)
        return offline_run(&task, &node->config, error);
    return log_open(&node->log, &node->config, error) &&
           process_start(&node->process, &node->config, &node->log, error) && serve(node, error);
}

static bool is_only_argument(int argc, char **argv, const char *long_form, const char *short_form)
{
    return argc == 2 && (strcmp(argv[1], long_form) == 0 || strcmp(argv[1], short_form) == 0);
}

int main(int argc, char **argv)
{
    if (is_only_argument(argc, argv, "--help", "-h"))
        return fputs(USAGE, stdout) == EOF;
    if (is_only_argument(argc, argv, "--version", "-v"))
        return puts("lapse server v=" REDIS_VERSION " lapse_version=" LAPSE_VERSION) == EOF;

    struct node node = {0};
    struct buffer error = {0};
    config_init(&node.config);
    bool has_run = run(&node, argc - 1, argv + 1, &error);
    if (!has_run)
        fprintf(stderr, "lapse-server: %.*s\n", SLICE_FORMAT(error));
    log_close(&node.log);
    config_free(&node.config);
    buffer_free(&error);
    return has_run ? EXIT_SUCCESS : EXIT_FAILURE;
}
