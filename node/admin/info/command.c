#include "node/admin/common/internal.h"

static const struct section {
    const char *title;
    bool is_default;
} SECTIONS[] = {
    {"Server", true},        {"Clients", true},     {"Memory", true},        {"Persistence", true},
    {"Stats", true},         {"Replication", true}, {"CPU", true},           {"Modules", true},
    {"Commandstats", false}, {"Errorstats", true},  {"Latencystats", false}, {"Cluster", true},
    {"Keyspace", true},
};

static bool is_wanted(const struct call *call, const struct section *section)
{
    for (size_t i = 1; i < call->argc; i++) {
        struct slice word = call->argv[i];
        if (slice_is(word, section->title) || slice_is(word, "all") ||
            slice_is(word, "everything") || (section->is_default && slice_is(word, "default")))
            return true;
    }
    return call->argc == 1 && section->is_default;
}

static void cmd_info(struct call *call)
{
    const struct admin *admin = call->context;
    const struct info_source *sources = BUFFER_ITEMS(&admin->info_sources, struct info_source);
    struct buffer text = {0};
    for (const struct section *each = SECTIONS; each < SECTIONS + COUNT_OF(SECTIONS); each++) {
        if (!is_wanted(call, each))
            continue;
        buffer_printf(&text, "%s# %s\r\n", text.len > 0 ? "\r\n" : "", each->title);
        for (size_t i = 0; i < BUFFER_COUNT(&admin->info_sources, struct info_source); i++) {
            if (strcasecmp(sources[i].section, each->title) == 0)
                sources[i].write(sources[i].context, &text);
        }
    }
    reply_report(call->reply, &text);
}

static const struct command ROWS[] = {
    {"info", cmd_info, -1, CMD_ANY_STATE | CMD_DANGEROUS, .syntax = "[section [section ...]]",
     .summary = "Reports the node's state and statistics."},
    {0},
};

const struct command_family info_commands = {&GROUP_SERVER, ROWS};
