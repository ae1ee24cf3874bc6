#include "node/admin/info.h"

#include "node/admin/internal.h"

#include <assert.h>
#include <ctype.h>
#include <inttypes.h>

static const struct section {
    const char *title;
    bool is_default;
} SECTIONS[] = {
    {"Server", true},        {"Clients", true},     {"Memory", true},  {"Persistence", true},
    {"Stats", true},         {"Replication", true}, {"CPU", true},     {"Modules", true},
    {"Commandstats", false}, {"Errorstats", true},  {"Cluster", true}, {"Keyspace", true},
};

void info_integer(struct buffer *text, const char *name, int64_t value)
{
    buffer_printf(text, "%s:%" PRId64 "\r\n", name, value);
}

void info_count(struct buffer *text, const char *name, uint64_t value)
{
    buffer_printf(text, "%s:%" PRIu64 "\r\n", name, value);
}

void info_ratio(struct buffer *text, const char *name, double value)
{
    buffer_printf(text, "%s:%.2f\r\n", name, value);
}

void info_text(struct buffer *text, const char *name, const char *value)
{
    buffer_printf(text, "%s:", name);
    for (; *value != '\0'; value++)
        buffer_append_byte(text, iscntrl((unsigned char)*value) ? '_' : *value);
    buffer_append(text, SLICE("\r\n"));
}

void info_bytes(struct buffer *text, const char *name, size_t bytes)
{
    info_count(text, name, bytes);
    const char *unit = "BKMGTPE";
    double amount = (double)bytes;
    for (; amount >= 1024; unit++)
        amount /= 1024;
    buffer_printf(text, "%s_human:%.*f%c\r\n", name, *unit == 'B' ? 0 : 2, amount, *unit);
}

void admin_add_info(struct admin *admin, const char *section, info_fn *write, void *context)
{
    size_t index = 0;
    while (index < COUNT_OF(SECTIONS) && strcasecmp(SECTIONS[index].title, section) != 0)
        index++;
    assert(index < COUNT_OF(SECTIONS));
    *BUFFER_PUSH(&admin->info_sources, struct info_source) =
        (struct info_source){SECTIONS[index].title, write, context};
}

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
            if (sources[i].section == each->title)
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
