#include "node/admin/info/command.h"

#include "node/admin/common/internal.h"

static const struct section {
    const char *title;
    bool is_default;
} SECTIONS[] = {
    {"Server", true},        {"Clients", true},     {"Memory", true},        {"Persistence", true},
    {"Stats", true},         {"Replication", true}, {"CPU", true},           {"Modules", true},
    {"Commandstats", false}, {"Errorstats", true},  {"Latencystats", false}, {"Coordination", true},
    {"Cluster", true},       {"Keyspace", true},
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

static void write_section(const struct admin *admin, const struct section *section,
                          struct buffer *text)
{
    const struct info_source *sources = BUFFER_ITEMS(&admin->info_sources, struct info_source);
    buffer_printf(text, "%s# %s\r\n", text->len > 0 ? "\r\n" : "", section->title);
    for (size_t i = 0; i < BUFFER_COUNT(&admin->info_sources, struct info_source); i++) {
        if (strcasecmp(sources[i].section, section->title) == 0)
            sources[i].write(sources[i].context, text);
    }
}

void admin_write_all_info(void *admin, struct buffer *text)
{
    for (size_t i = 0; i < COUNT_OF(SECTIONS); i++)
        write_section(admin, &SECTIONS[i], text);
}

static void cmd_info(struct call *call)
{
    struct buffer text = {0};
    for (size_t i = 0; i < COUNT_OF(SECTIONS); i++) {
        if (is_wanted(call, &SECTIONS[i]))
            write_section(call->context, &SECTIONS[i], &text);
    }
    reply_report(call->reply, &text);
}

static const struct command ROWS[] = {
    {"info", cmd_info, -1, CMD_ANY_STATE | CMD_DANGEROUS, .syntax = "[section [section ...]]",
     .summary = "Reports the node's state and statistics."},
    {0},
};

const struct command_family info_commands = {&GROUP_SERVER, ROWS};
