#include "tools/lab/cluster/status.h"

#include "tools/common/duration.h"
#include "tools/common/text.h"
#include "tools/lab/base/loopback.h"
#include "tools/lab/base/output.h"
#include "tools/lab/cluster/access.h"
#include "tools/lab/cluster/probe.h"
#include "tools/lab/cluster/shards.h"

#include <unistd.h>

static json_t *figure(int64_t value, bool known)
{
    return known && value >= 0 ? json_integer(value) : json_null();
}

static json_t *text_or_null(const char *text)
{
    return *text != '\0' ? printable_string(text) : json_null();
}

static const char *role_name(const struct node *node)
{
    if (node->report.received_ms == 0)
        return "down";
    if (node->kind != NODE_DATA)
        return node->kind == NODE_SENTINEL ? "sentinel" : "etcd";
    return node->report.role == ROLE_PRIMARY ? "primary" : "replica";
}

static const char *state_name(const struct node *node)
{
    if (!node_is_running(node))
        return node->paused ? "paused" : "down";
    if (node->report.received_ms == 0)
        return "starting";
    return probe_is_responsive(node) ? "running" : "unresponsive";
}

static json_t *names_in(struct lab *lab, uint64_t mask)
{
    json_t *names = json_array();
    for (EACH_PROCESS(node, lab))
        if ((mask & node->faults.self) != 0)
            json_array_append_new(names, json_string(node->name));
    return names;
}

static json_t *describe_client_faults(const struct client_faults *faults)
{
    return json_pack("{sIsIsbsIso}", "delay_ms", (json_int_t)faults->delay_ms, "bytes_per_second",
                     (json_int_t)faults->bytes_per_second, "stalled", faults->stalled,
                     "replies_to_lose", (json_int_t)faults->replies_to_lose, "error",
                     text_or_null(faults->rejection.text));
}

static json_t *describe_faults(const struct node *node)
{
    const struct faults *faults = &node->faults;
    return json_pack("{sIsbsbsbsIsososo}", "lag_ms", (json_int_t)faults->lag_ms, "partitioned",
                     faults->partitioned, "cut", faults->cut, "paused", node->paused, "skew_ms",
                     (json_int_t)node->skew_ms, "blocked_to",
                     names_in(node->lab, faults->mute_to & ~faults->self), "blocked_from",
                     names_in(node->lab, faults->deaf_to & ~faults->self), "clients",
                     describe_client_faults(&node->front.faults));
}

static json_t *describe_membership(const struct membership *membership)
{
    return json_pack("{sIsbsbsososo}", "epoch", (json_int_t)membership->epoch, "is_serving",
                     membership->is_serving, "in_sync", membership->in_sync, "state",
                     text_or_null(membership->state), "coordinator",
                     text_or_null(membership->coordinator_status), "trouble",
                     text_or_null(membership->trouble));
}

static json_t *describe_data(const struct node *node)
{
    const struct options *options = &node->lab->options;
    const struct report *report = &node->report;
    bool known = report->received_ms != 0;
    bool is_replica = report->role == ROLE_REPLICA;
    int tls_port = options->tls ? node->port : node->ports[PORT_TLS].number;
    return json_pack("{sisisoss?sosososososs*so*}", "link_port", node_link_port(node), "plain_port",
                     options->tls ? node->ports[PORT_PLAIN].number : node->port, "tls_port",
                     figure(tls_port, tls_port != 0), "link",
                     is_replica ? (report->link_up ? "up" : "down") : NULL, "lag_ms",
                     figure(report->lag_ms, known && !(is_replica && node->paused)), "offset",
                     figure(report->offset, known), "keys", figure(report->keys, known),
                     "overdue_keys", figure(report->overdue_keys, known), "report_age_ms",
                     figure(monotonic_ms() - report->received_ms, known), "shard",
                     options->shards > 0 ? shard_name(node->shard) : NULL, "membership",
                     options->etcd ? describe_membership(&report->membership) : NULL);
}

static json_t *describe_node(const struct node *node)
{
    const struct node *upstream = lab_upstream_of(node);
    json_t *object = json_pack("{sssisssssoss?sososo}", "name", node->name, "port", node->port,
                               "role", role_name(node), "state", state_name(node), "pid",
                               figure(node->pid, node->pid != 0), "follows",
                               upstream != NULL ? upstream->name : NULL, "faults",
                               describe_faults(node), "crash", text_or_null(node->crash), "log",
                               printable_string(path_join(node->folder.text, "log").text));
    if (node->kind == NODE_DATA)
        json_object_update_new(object, describe_data(node));
    return object;
}

static json_t *describe_nodes(struct lab *lab, enum node_kind kind)
{
    json_t *nodes = json_array();
    for (EACH_OF(node, lab, kind))
        json_array_append_new(nodes, describe_node(node));
    return nodes;
}

static const char *failover_name(const struct options *options)
{
    if (options->sentinel || options->etcd)
        return options->etcd ? "etcd" : "sentinel";
    return options->no_failover ? "manual" : "lab";
}

static json_t *primary_name(const struct node *primary)
{
    bool leads = primary->lab->options.etcd
                     ? primary->report.role == ROLE_PRIMARY && primary->report.membership.is_serving
                     : primary->pid != 0;
    return leads ? json_string(primary->name) : json_null();
}

static json_t *describe_slots(const struct lab *lab, size_t shard)
{
    json_t *ranges = json_array();
    struct slot_range rest = {0, SLOT_COUNT - 1};
    for (struct slot_range found; shards_find_range(lab, shard, rest, &found);
         rest.first = found.last + 1)
        json_array_append_new(ranges, json_pack("[ii]", (int)found.first, (int)found.last));
    return ranges;
}

static json_t *describe_shards(const struct lab *lab)
{
    json_t *shards = json_array();
    for (size_t i = 0; lab->options.shards > 0 && i < lab->shard_count; i++)
        json_array_append_new(shards, json_pack("{sssoso}", "name", shard_name(i), "slots",
                                                describe_slots(lab, i), "primary",
                                                primary_name(lab->primaries[i])));
    return shards;
}

static json_t *describe_named_clients(const struct front *front)
{
    json_t *clients = json_array();
    for (size_t i = 0; i < FAULTY_NAMES_MAX; i++)
        if (client_faults_any(&front->named[i].faults)) {
            json_t *client = describe_client_faults(&front->named[i].faults);
            json_object_set_new(client, "name", printable_string(front->named[i].name));
            json_array_append_new(clients, client);
        }
    return clients;
}

static json_t *describe_tls(const struct access *access)
{
    const struct tls_files *files = &access->tls_files;
    if (access->tls == NULL)
        return json_null();
    return json_pack("{sososo}", "ca_file", text_or_null(files->authority.text), "cert_file",
                     printable_string(files->certificate.text), "key_file",
                     printable_string(files->key.text));
}

json_t *status_describe(struct lab *lab)
{
    json_t *status =
        json_pack("{sIsososososososO}", "failovers", (json_int_t)lab->failover_count, "nodes",
                  describe_nodes(lab, NODE_DATA), "sentinels", describe_nodes(lab, NODE_SENTINEL),
                  "etcd", describe_nodes(lab, NODE_ETCD), "shards", describe_shards(lab), "primary",
                  primary_name(lab->primary), "clients", describe_named_clients(&lab->front),
                  "orders", lab->orders);
    json_object_update_new(
        status,
        json_pack("{sssbsssssiso*sosIsIsiso}", "server", lab->programs.title, "is_lapse",
                  lab->programs.is_lapse, "failover", failover_name(&lab->options), "service",
                  lab->options.name, "sentinel_port", lab->sentinel_port, "page",
                  lab->page_port != 0 ? json_sprintf("http://" LOOPBACK ":%d/", lab->page_port)
                                      : NULL,
                  "tls", describe_tls(&lab->access), "uptime_ms",
                  (json_int_t)(monotonic_ms() - lab->started_ms), "advanced_ms",
                  (json_int_t)lab->advanced_ms, "pid", (int)getpid(), "dir",
                  printable_string(lab->folder.path.text)));
    return status;
}

json_t *status_describe_for_owner(struct lab *lab)
{
    json_t *status = status_describe(lab);
    size_t index = 0;
    for (EACH_NODE(node, lab)) {
        struct buffer url = {0};
        access_append_url(node, &url);
        json_object_set_new(json_array_get(json_object_get(status, "nodes"), index++), "url",
                            json_string(text_of(&url)));
        buffer_free(&url);
    }
    json_object_set_new(status, "lab_password", text_or_null(lab->access.login.password));
    return status;
}

const char *status_text(const json_t *object, const char *name)
{
    const char *text = json_string_value(json_object_get(object, name));
    return text != NULL ? text : "";
}

int64_t status_number(const json_t *object, const char *name)
{
    return json_integer_value(json_object_get(object, name));
}

static const json_t *find_named(const json_t *list, const char *name)
{
    for (size_t i = 0; i < json_array_size(list); i++)
        if (strcasecmp(name, status_text(json_array_get(list, i), "name")) == 0)
            return json_array_get(list, i);
    return NULL;
}

const json_t *status_find_node(const json_t *status, const char *name)
{
    static const char *const lists[] = {"nodes", "sentinels", "etcd"};
    const char *shard = strchr(name, ':');
    if (status_means_primary(name))
        name = status_text(shard != NULL ? find_named(json_object_get(status, "shards"), shard + 1)
                                         : status,
                           "primary");
    const json_t *found = NULL;
    for (size_t i = 0; found == NULL && i < COUNT_OF(lists); i++)
        found = find_named(json_object_get(status, lists[i]), name);
    return found;
}

bool status_is_coordinated(const json_t *status)
{
    return json_array_size(json_object_get(status, "etcd")) > 0;
}

bool status_means_primary(const char *name)
{
    return slice_is((struct slice){name, strcspn(name, ":")}, "primary");
}

struct client status_client(const json_t *status, const json_t *node, int64_t timeout_ms)
{
    struct client client = {.port = (int)status_number(node, "plain_port"),
                            .timeout_ms = timeout_ms};
    if (client.port == 0)
        client.port = (int)status_number(node, "port");
    else
        snprintf(client.login.password, sizeof client.login.password, "%s",
                 status_text(status, "lab_password"));
    return client;
}
