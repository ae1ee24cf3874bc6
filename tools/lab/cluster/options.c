#include "tools/lab/cluster/options.h"

#include "tools/common/duration.h"
#include "tools/common/text.h"
#include "tools/lab/base/loopback.h"

#include <inttypes.h>
#include <stdio.h>

enum option_kind {
    OPTION_FLAG,
    OPTION_TEXT,
    OPTION_NUMBER,
    OPTION_DURATION,
    OPTION_SETTING
};

struct option {
    const char *name;
    const char *placeholder;
    enum option_group group;
    enum option_kind kind;
    size_t offset;
    int64_t most;
    const char *help;
};

#define FIELD(member) offsetof(struct options, member)

static const struct option known_options[] = {
    {"--dir", "D", OPTIONS_FOLDER, OPTION_TEXT, FIELD(folder), 0,
     "the lab's state folder (default $TMPDIR/lapse-lab-UID)"},
    {"--replicas", "N", OPTIONS_SHAPE, OPTION_NUMBER, FIELD(replicas), REPLICAS_MAX,
     "how many replicas (default 2)"},
    {"--port", "P", OPTIONS_PORT, OPTION_NUMBER, FIELD(port), PORT_MAX,
     "the first node's port (0 picks free ones; default 7379 for up)"},
    {"--detach", "", OPTIONS_UP, OPTION_FLAG, FIELD(detach), 0, "run in the background"},
    {"--set", "NAME=VALUE", OPTIONS_SHAPE, OPTION_SETTING, 0, 0,
     "a directive for every node; may be repeated"},
    {"--no-failover", "", OPTIONS_SHAPE, OPTION_FLAG, FIELD(no_failover), 0,
     "do not promote a replica when the primary dies"},
    {"--sentinel", "", OPTIONS_SHAPE, OPTION_FLAG, FIELD(sentinel), 0,
     "leave failover to three stock Sentinels"},
    {"--etcd", "", OPTIONS_SHAPE, OPTION_FLAG, FIELD(etcd), 0,
     "start etcd, and let the nodes sort out their roles on it"},
    {"--etcd-members", "N", OPTIONS_SHAPE, OPTION_NUMBER, FIELD(etcd_members), ETCD_MEMBERS_MAX,
     "the same, with so many members (default 1)"},
    {"--shards", "N", OPTIONS_SHAPE, OPTION_NUMBER, FIELD(shards), SHARDS_MAX,
     "a cluster of so many shards on etcd, each with its replicas"},
    {"--namespaces", "", OPTIONS_SHAPE, OPTION_FLAG, FIELD(namespaces), 0,
     "as root: etcd of 3, and a network namespace for each process"},
    {"--password", "TEXT", OPTIONS_SHAPE, OPTION_TEXT, FIELD(password), 0,
     "the default user's password"},
    {"--tls", "", OPTIONS_SHAPE, OPTION_FLAG, FIELD(tls), 0, "speak only TLS"},
    {"--persist", "", OPTIONS_SHAPE, OPTION_FLAG, FIELD(persist), 0,
     "keep an append-only file, which survives `restart`"},
    {"--server", "PATH", OPTIONS_SERVER, OPTION_TEXT, FIELD(server), 0,
     "run this lapse-server, redis-server or valkey-server"},
    {"--sentinel-server", "PATH", OPTIONS_SERVER, OPTION_TEXT, FIELD(sentinel_server), 0,
     "the program for --sentinel (default redis-sentinel)"},
    {"--etcd-server", "PATH", OPTIONS_SERVER, OPTION_TEXT, FIELD(etcd_server), 0,
     "the program for --etcd (default etcd)"},
    {"--real-clocks", "", OPTIONS_SERVER, OPTION_FLAG, FIELD(real_clocks), 0,
     "run nodes without libfaketime: faster, but no skew"},
    {"--name", "NAME", OPTIONS_UP, OPTION_TEXT, FIELD(name), 0,
     "the service name for Sentinel clients (default mymaster)"},
    {"--sentinel-port", "P", OPTIONS_UP, OPTION_NUMBER, FIELD(sentinel_port), PORT_MAX,
     "where Sentinel answers (default 19000 above --port, if free)"},
    {"--page-port", "P", OPTIONS_UP, OPTION_NUMBER, FIELD(page_port), PORT_MAX,
     "where the page is (default 1000 above --port, if free)"},
    {"--seed", "N", OPTIONS_CHECK, OPTION_NUMBER, FIELD(seed), INT64_MAX,
     "chooses the faults (default 1)"},
    {"--duration", "30s", OPTIONS_CHECK, OPTION_DURATION, FIELD(duration_ms), 3600000,
     "how long to run, up to an hour"},
    {"--faults", "N", OPTIONS_CHECK, OPTION_NUMBER, FIELD(fault_count), 1000,
     "run so many faults, however long they take"},
    {"--seed", "N", OPTIONS_AUDIT, OPTION_NUMBER, FIELD(audit.seed), INT64_MAX,
     "repeats the faults of an earlier audit"},
    {"--faults", "all|lag|none", OPTIONS_AUDIT, OPTION_TEXT, FIELD(audit.faults), 0,
     "which faults the seed draws from (default all)"},
    {"--scenario", "FILE", OPTIONS_AUDIT, OPTION_TEXT, FIELD(audit.scenario), 0,
     "take the faults from this file"},
    {"--timeout", "10m", OPTIONS_AUDIT, OPTION_DURATION, FIELD(audit.timeout_ms),
     INT64_C(30) * 86400000, "end the command after so long"},
    {"--junit", "FILE", OPTIONS_AUDIT, OPTION_TEXT, FIELD(audit.junit), 0,
     "also write the report as JUnit XML"},
    {"--page", "", OPTIONS_AUDIT, OPTION_FLAG, FIELD(page), 0, "serve the page meanwhile"},
    {"--step", "", OPTIONS_STEP, OPTION_FLAG, FIELD(step), 0, "wait for a key between steps"},
    {"--json", "", OPTIONS_JSON, OPTION_FLAG, FIELD(json), 0, "print JSON"},
};

/* The lab finds, reaches and owns its nodes through these. */
static const char *const reserved_settings[] = {"port",
                                                "bind",
                                                "dir",
                                                "daemonize",
                                                "replicaof",
                                                "slaveof",
                                                "coordinator",
                                                "shard",
                                                "logfile",
                                                "replica-announce-ip",
                                                "replica-announce-port"};

struct options options_default(void)
{
    return (struct options){.name = "mymaster",
                            .replicas = 2,
                            .port = DEFAULT_PORT,
                            .sentinel_port = -1,
                            .page_port = -1,
                            .seed = 1,
                            .audit = {.seed = -1, .timeout_ms = 600000},
                            .duration_ms = 30000};
}

static bool add_setting(struct options *options, const char *setting, struct failure *failure)
{
    struct slice name = {setting, strcspn(setting, "= \t")};
    if (name.len == 0 || setting[name.len] != '=' || strpbrk(setting, "\r\n") != NULL)
        return FAIL(failure, "--set takes NAME=VALUE on one line, not '%s'", setting);
    for (size_t i = 0; i < COUNT_OF(reserved_settings); i++)
        if (slice_is(name, reserved_settings[i]))
            return FAIL(failure, "--set cannot change %s: the lab needs it to run its nodes",
                        reserved_settings[i]);
    if (options->setting_count == SETTINGS_MAX)
        return FAIL(failure, "--set can be given at most %d times", SETTINGS_MAX);
    options->settings[options->setting_count++] = setting;
    return true;
}

static bool store(struct options *options, const struct option *option, const char *value,
                  struct failure *failure)
{
    void *field = (char *)options + option->offset;
    int64_t *number = field;
    options->groups_given |= option->group;
    switch (option->kind) {
    case OPTION_FLAG:
        *(bool *)field = true;
        return value == NULL || FAIL(failure, "%s takes no value", option->name);
    case OPTION_TEXT:
        *(const char **)field = value;
        return true;
    case OPTION_NUMBER:
        return (text_to_integer(value, number) && *number >= 0 && *number <= option->most) ||
               FAIL(failure, "%s takes a number from 0 to %" PRId64 ", not '%s'", option->name,
                    option->most, value);
    case OPTION_DURATION:
        return duration_parse(value, number, failure) &&
               ((*number > 0 && *number <= option->most) ||
                FAIL(failure, "%s must be above 0 and at most %s, not '%s'", option->name,
                     duration_format(option->most).text, value));
    default:
        return add_setting(options, value, failure);
    }
}

static const struct option *find_option(struct slice name, unsigned groups)
{
    for (size_t i = 0; i < COUNT_OF(known_options); i++)
        if ((known_options[i].group & groups) != 0 && slice_is(name, known_options[i].name))
            return &known_options[i];
    return NULL;
}

const char *options_setting(const struct options *options, const char *name)
{
    size_t len = strlen(name);
    for (size_t i = options->setting_count; i-- > 0;)
        if (strncasecmp(options->settings[i], name, len) == 0 && options->settings[i][len] == '=')
            return options->settings[i] + len + 1;
    return NULL;
}

int options_tls_port(const struct options *options)
{
    const char *text = options_setting(options, "tls-port");
    int64_t port = 0;
    return text == NULL || (text_to_integer(text, &port) && port <= PORT_MAX) ? (int)port : -1;
}

size_t options_node_count(const struct options *options)
{
    return (size_t)((options->replicas + 1) * (options->shards > 0 ? options->shards : 1));
}

static bool options_agree(const struct options *options, struct failure *failure)
{
    static const char name_letters[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.-_";
    if (options->name[strspn(options->name, name_letters)] != '\0')
        return FAIL(failure, "--name takes letters, digits and .-_, not '%s'", options->name);
    if (options->sentinel && options->no_failover)
        return FAIL(failure, "--sentinel and --no-failover contradict each other");
    if (options->etcd && (options->sentinel || options->no_failover))
        return FAIL(failure, "etcd decides who leads, so %s contradicts it",
                    options->sentinel ? "--sentinel" : "--no-failover");
    if (options->tls && options->sentinel)
        return FAIL(failure, "the lab's Sentinels speak no TLS: leave out --tls or --sentinel");
    if (options->step && options->json)
        return FAIL(failure, "--step and --json contradict each other");
    int64_t count = (int64_t)options_node_count(options);
    if (count > NODES_MAX)
        return FAIL(failure, "a lab has at most %d nodes, not %" PRId64, NODES_MAX, count);
    int tls_port = options_tls_port(options);
    if (tls_port < 0 || tls_port + count - 1 > PORT_MAX)
        return FAIL(failure, "--set tls-port takes the first of the nodes' TLS ports, not '%s'",
                    options_setting(options, "tls-port"));
    if (tls_port > 0 && options->tls)
        return FAIL(failure, "--tls speaks TLS on the ports of --port: leave out tls-port");
    if (options->port + count - 1 > PORT_MAX)
        return FAIL(failure, "--port %" PRId64 " leaves no room for the replicas' ports",
                    options->port);
    return true;
}

bool options_parse(struct options *options, unsigned groups, const char *const *arguments,
                   size_t count, struct failure *failure)
{
    for (size_t i = 0; i < count; i++) {
        const char *argument = arguments[i];
        if ((groups & OPTIONS_AUDIT) != 0 && strcmp(argument, "--") == 0) {
            options->audit.command = arguments + i + 1;
            break;
        }
        if ((groups & OPTIONS_AUDIT) != 0 && strncmp(argument, "--", 2) != 0)
            return FAIL(failure, "write `--` before the command '%s'", argument);
        if (strncmp(argument, "--", 2) != 0) {
            if (options->operand_count == OPERANDS_MAX)
                return FAIL(failure, "too many arguments, from '%s' on", argument);
            options->operands[options->operand_count++] = argument;
            continue;
        }
        struct slice name = {argument, strcspn(argument, "=")};
        const struct option *option = find_option(name, groups);
        if (option == NULL)
            return FAIL(failure, "unknown option '%.*s'", SLICE_FORMAT(name));
        const char *value = argument[name.len] == '=' ? argument + name.len + 1 : NULL;
        if (option->kind != OPTION_FLAG && value == NULL && i + 1 < count)
            value = arguments[++i];
        if (option->kind != OPTION_FLAG && (value == NULL || *value == '\0'))
            return FAIL(failure, "%s needs a value: %s %s", option->name, option->name,
                        option->placeholder);
        if (!store(options, option, value, failure))
            return false;
    }
    options->etcd =
        options->etcd || options->namespaces || options->etcd_members > 0 || options->shards > 0;
    if (options->etcd && options->etcd_members == 0)
        options->etcd_members = options->namespaces ? ETCD_MEMBERS_MAX : 1;
    return options_agree(options, failure);
}

void options_print_help(unsigned groups)
{
    for (const struct option *option = known_options;
         option < known_options + COUNT_OF(known_options); option++)
        if ((option->group & groups) != 0)
            printf("  %s %-*s %s\n", option->name, HELP_COLUMNS - (int)strlen(option->name),
                   option->placeholder, option->help);
}
