#include "node/server/coordinator/etcd_client.h"

#include "node/server/coordinator/transactions.h"
#include "proto/memory.h"

#include <errno.h>
#include <unistd.h>

struct etcd_client {
    struct gateway gateway;
    struct watch watch;
    struct transactions transactions;
    struct coordinator_listener listener;
};

static void on_news(void *context, struct probe_news news)
{
    struct etcd_client *client = context;
    transactions_take_news(&client->transactions, news);
    watch_take_news(&client->watch, news);
    transactions_send(&client->transactions);
}

static void on_snapshot(struct watch *watch)
{
    transactions_send(&CONTAINER_OF(watch, struct etcd_client, watch)->transactions);
}

static void start(void *context, const struct coordinator_listener *listener)
{
    struct etcd_client *client = context;
    client->listener = *listener;
    client->gateway.members = members_create(&client->gateway, on_news, client);
}

static void transact(void *context, uint64_t id, const struct coordinator_write *writes,
                     size_t count)
{
    struct etcd_client *client = context;
    transactions_add(&client->transactions, id, writes, count);
}

struct coordinator etcd_client_coordinator(struct etcd_client *client)
{
    return (struct coordinator){client, start, transact};
}

bool etcd_client_has_notices(const struct etcd_client *client)
{
    return inbox_has_notices(&client->gateway.inbox);
}

void etcd_client_deliver(struct etcd_client *client)
{
    inbox_deliver(&client->gateway.inbox, client->gateway.config, &client->listener);
}

static bool check_tls_file(const struct config *config, const char *name, const char *path,
                           struct buffer *error)
{
    if (path[0] == '\0')
        return true;
    if (strncmp(config->coordinator, "https:", strlen("https:")) != 0)
        buffer_printf(error, "%s is given, but without https:// in coordinator there is no TLS",
                      name);
    else if (access(path, R_OK) != 0)
        buffer_printf(error, "cannot read %s %s: %s", name, path, strerror(errno));
    else
        return true;
    return false;
}

bool etcd_client_open(struct etcd_client *client, struct buffer *error)
{
    struct gateway *gateway = &client->gateway;
    const struct config *config = gateway->config;
    if (!config_is_coordinated(config))
        return true;
    if (!check_tls_file(config, "coordinator-ca-cert-file", config->coordinator_ca_cert_file,
                        error) ||
        !check_tls_file(config, "coordinator-cert-file", config->coordinator_cert_file, error) ||
        !check_tls_file(config, "coordinator-key-file", config->coordinator_key_file, error))
        return false;
    if (gateway->transfers == NULL)
        gateway->transfers = transfers_create(gateway->loop, config, error);
    return gateway->transfers != NULL;
}

static bool reconfigure(void *context, struct buffer *error)
{
    struct etcd_client *client = context;
    if (!etcd_client_open(client, error))
        return false;
    if (client->gateway.members != NULL) {
        watch_stop(&client->watch);
        members_reconfigure(client->gateway.members);
    }
    return true;
}

struct etcd_client *etcd_client_create(struct ev_loop *loop, struct config *config)
{
    struct etcd_client *client = memory_allocate(sizeof *client);
    *client = (struct etcd_client){.gateway = {.loop = loop, .config = config}};
    watch_init(&client->watch, &client->gateway, on_snapshot);
    transactions_init(&client->transactions, &client->gateway, &client->watch);
    config_listen(config, "coordinator coordinator-*", reconfigure, client);
    return client;
}

void etcd_client_destroy(struct etcd_client *client)
{
    transactions_free(&client->transactions);
    watch_stop(&client->watch);
    if (client->gateway.members != NULL)
        members_destroy(client->gateway.members);
    if (client->gateway.transfers != NULL)
        transfers_destroy(client->gateway.transfers);
    inbox_free(&client->gateway.inbox);
    free(client);
}
