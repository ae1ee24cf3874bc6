/* lapse-server: reads the command line, wires the parts of a node together, and runs them. */
#include "node/admin/admin.h"
#include "node/admin/metrics/prometheus.h"
#include "node/config/version.h"
#include "node/engine/turn/loading.h"
#include "node/persist/restore/offline.h"
#include "node/server/connections/listeners.h"
#include "node/server/coordinator/etcd_client.h"
#include "node/server/loop.h"
#include "node/server/monitoring/metrics_port.h"
#include "node/server/process.h"
#include "node/server/sockets/tls.h"

#include <stdio.h>
#include <stdlib.h>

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
    "  lapse-server --port 7002 --coordinator http://127.0.0.1:2379\n"
    "  lapse-server /etc/lapse/lapse.conf --loglevel verbose\n";

struct node {
    struct config config;
    struct log log;
    struct process process;
    struct server *server;
    struct admin *admin;
    struct metrics_port *metrics_port;
    ev_check admin_ticker;
};

static void tick_admin(struct ev_loop *loop, ev_check *watcher, int events)
{
    (void)loop, (void)events;
    admin_tick(CONTAINER_OF(watcher, struct node, admin_ticker)->admin);
}

static void assemble(struct node *node)
{
    node->server = server_create(&node->config, &node->log);
    node->admin = admin_create(node->server->engine);
    node->metrics_port =
        metrics_port_create(node->server, (struct metrics_source){node->admin, admin_write_all_info,
                                                                  prometheus_from_info});
    ev_check_init(&node->admin_ticker, tick_admin);
    ev_set_priority(&node->admin_ticker, EV_MINPRI);
    ev_check_start(node->server->loop, &node->admin_ticker);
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

static bool load_and_serve(struct node *node, struct buffer *error)
{
    struct engine *engine = node->server->engine;
    if (!engine_open_files(engine, error))
        return false;
    process_write_pidfile(&node->process);
    engine_start(engine);
    server_run(node->server, PHASE_LOADING);
    if (engine->phase == PHASE_SERVING) {
        process_announce_ready(&node->process);
        log_notice(&node->log, "Ready to accept connections");
    }
    server_run(node->server, PHASE_SERVING);
    process_announce_exit(&node->process);
    buffer_append(error, buffer_slice(&engine->load_error));
    return engine->phase == PHASE_STOPPED;
}

static bool serve(struct node *node, struct buffer *error)
{
    log_start(node);
    assemble(node);
    bool has_run = admin_rename_commands(node->admin, error) &&
                   admin_load_users(node->admin, error) && tls_load(node->server->tls, error) &&
                   etcd_client_open(node->server->etcd, error) &&
                   metrics_port_open(node->metrics_port, error) &&
                   listeners_open(node->server->listeners, error) && load_and_serve(node, error);
    if (has_run)
        log_notice(&node->log, "Stopped");
    else if (node->config.logfile[0] != '\0')
        log_warning(&node->log, "Cannot start: %.*s", SLICE_FORMAT(*error));
    metrics_port_destroy(node->metrics_port);
    server_destroy(node->server);
    admin_destroy(node->admin);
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
