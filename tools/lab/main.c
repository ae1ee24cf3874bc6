#include "tools/lab/audit/audit.h"
#include "tools/lab/base/output.h"
#include "tools/lab/check/check.h"
#include "tools/lab/cluster/order.h"
#include "tools/lab/cluster/remote.h"
#include "tools/lab/cluster/status_table.h"
#include "tools/lab/host/host.h"
#include "tools/lab/scenario/demos.h"
#include "tools/lab/scenario/runner.h"

#include <stdio.h>
#include <stdlib.h>
#include <wchar.h>

enum {
    EXIT_USAGE = 2
};

static int verdict(bool succeeded)
{
    return succeeded ? EXIT_SUCCESS : EXIT_FAILURE;
}

static int cmd_up(const struct options *options, struct failure *failure)
{
    return verdict(options->detach ? host_fork(options, HOST_DETACHED, failure) > 0
                                   : host_run(options, failure));
}

static int cmd_down(const struct options *options, struct failure *failure)
{
    struct path folder;
    if (!folder_resolve(options->folder, &folder, failure))
        return EXIT_FAILURE;
    enum folder_state state = folder_state_of(folder.text);
    if ((state == FOLDER_IN_USE && !remote_stop(folder.text, failure)) ||
        (state == FOLDER_LEFT_OVER && !folder_clear(folder.text, failure)))
        return EXIT_FAILURE;
    if (options->json)
        output_json(json_pack("{sbsb}", "stopped", state == FOLDER_IN_USE, "cleared",
                              state == FOLDER_LEFT_OVER));
    else if (state == FOLDER_IN_USE)
        printf("The lab is down.\n");
    else if (state == FOLDER_LEFT_OVER)
        printf("Cleared what a killed lab left in %s.\n", folder.text);
    else
        printf("No lab is running in %s.\n", folder.text);
    return EXIT_SUCCESS;
}

static int cmd_status(const struct options *options, struct failure *failure)
{
    struct path folder;
    json_t *status = folder_resolve(options->folder, &folder, failure)
                         ? remote_status(folder.text, failure)
                         : NULL;
    if (status == NULL)
        return EXIT_FAILURE;
    if (options->json)
        output_json(json_incref(status));
    else
        status_print(status);
    json_decref(status);
    return EXIT_SUCCESS;
}

static int cmd_demo(const struct options *options, struct failure *failure)
{
    if (options->operand_count > 0)
        return verdict(demos_run(options->operands[0], options, failure));
    demos_list(options->json);
    return EXIT_SUCCESS;
}

static int cmd_file(const struct options *options, struct failure *failure)
{
    bool attaches = options->folder != NULL && folder_state_of(options->folder) == FOLDER_IN_USE;
    if (attaches &&
        (options->groups_given & (OPTIONS_SERVER | OPTIONS_SHAPE | OPTIONS_PORT)) != 0) {
        failure_set(failure, "the lab in %s is already running: give the other options to `up`",
                    options->folder);
        return EXIT_USAGE;
    }
    struct script script;
    int status = EXIT_USAGE;
    if (script_read(&script, options->operands[0], failure))
        status = verdict(run_script(&script, options, attaches ? options->folder : NULL, failure));
    script_free(&script);
    return status;
}

static int cmd_check(const struct options *options, struct failure *failure)
{
    return verdict(check_run(options, failure));
}

/* The first operand is the verb. */
static int cmd_order(const struct options *options, struct failure *failure)
{
    struct order order;
    struct path folder;
    if (!order_parse(&order, options->operands, options->operand_count, failure))
        return EXIT_USAGE;
    json_t *answer =
        folder_resolve(options->folder, &folder, failure)
            ? remote_order(folder.text, options->operands, options->operand_count, failure)
            : NULL;
    if (answer == NULL)
        return EXIT_FAILURE;
    const json_t *events = json_object_get(answer, "events");
    if (options->json)
        output_json(json_incref(answer));
    for (size_t i = 0; !options->json && i < json_array_size(events); i++)
        puts(json_string_value(json_array_get(events, i)));
    json_decref(answer);
    return EXIT_SUCCESS;
}

#define OPTIONS_CLUSTER (OPTIONS_FOLDER | OPTIONS_SERVER | OPTIONS_SHAPE | OPTIONS_PORT)

static const struct subcommand {
    const char *name;
    const char *operands;
    size_t least, most;
    unsigned groups;
    int (*run)(const struct options *options, struct failure *failure);
    const char *help;
} subcommands[] = {
    {"up", "", 0, 0, OPTIONS_CLUSTER | OPTIONS_UP, cmd_up, "start a primary and its replicas"},
    {"status", "", 0, 0, OPTIONS_FOLDER, cmd_status, "show roles, lag, keys and faults"},
    {"down", "", 0, 0, OPTIONS_FOLDER, cmd_down, "stop the lab and remove its state"},
    {"demo", "[NAME]", 0, 1, OPTIONS_FOLDER | OPTIONS_SERVER | OPTIONS_PORT | OPTIONS_STEP,
     cmd_demo, "list the demos, or show one"},
    {"run", "FILE", 1, 1, OPTIONS_CLUSTER | OPTIONS_STEP, cmd_file, "run a scenario file"},
    {"check", "", 0, 0, OPTIONS_CLUSTER | OPTIONS_CHECK, cmd_check,
     "count what readers and writers get wrong under random faults"},
    {"audit", "-- COMMAND ...", 0, 0, OPTIONS_CLUSTER | OPTIONS_AUDIT, audit_run,
     "run an application under faults, and report what it got wrong"},
};

static const struct subcommand order_subcommand = {
    .most = OPERANDS_MAX, .groups = OPTIONS_FOLDER, .run = cmd_order};

static void print_subcommand(const struct subcommand *subcommand)
{
    printf("  %s %-*s %s\n", subcommand->name, HELP_COLUMNS - (int)strlen(subcommand->name),
           subcommand->operands, subcommand->help);
}

static void print_help(void)
{
    printf("lapse-lab runs a replicated cache on this machine, and breaks it on request.\n\n"
           "Usage: lapse-lab COMMAND [OPTIONS]\n\n");
    for (size_t i = 0; i < COUNT_OF(subcommands); i++)
        print_subcommand(&subcommands[i]);
    printf("\nOn a running lab, whose nodes are n1, n2 and so on, `primary`, `all` or `etcd`.\n"
           "CLIENTS are those of a node, or client:NAME.\n\n");
    order_print_help(NULL);
    printf("\nOptions (`lapse-lab COMMAND --help` shows those of one command):\n\n");
    options_print_help(~0U);
}

static void print_help_of(const struct subcommand *subcommand, const char *name)
{
    printf("Usage: lapse-lab %s [OPTIONS]\n\n", name);
    if (subcommand == &order_subcommand)
        order_print_help(name);
    else
        print_subcommand(subcommand);
    printf("\nOptions:\n\n");
    options_print_help(subcommand->groups | OPTIONS_JSON);
}

static const struct subcommand *find_subcommand(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(subcommands); i++)
        if (strcmp(name, subcommands[i].name) == 0)
            return &subcommands[i];
    return order_is_verb(name) ? &order_subcommand : NULL;
}

static bool asks_for_help(const char *argument)
{
    return strcmp(argument, "--help") == 0 || strcmp(argument, "-h") == 0;
}

static bool check_operands(const struct subcommand *subcommand, const struct options *options,
                           struct failure *failure)
{
    if (options->operand_count < subcommand->least)
        return FAIL(failure, "write `lapse-lab %s %s`", subcommand->name, subcommand->operands);
    return options->operand_count <= subcommand->most ||
           FAIL(failure, "unexpected argument '%s'", options->operands[subcommand->most]);
}

static int dispatch(const char *const *arguments, size_t count, struct failure *failure)
{
    if (count == 0 || asks_for_help(arguments[0]) || strcmp(arguments[0], "help") == 0) {
        print_help();
        return EXIT_SUCCESS;
    }
    if (strcmp(arguments[0], "--version") == 0) {
        puts("lapse-lab " LAPSE_VERSION);
        return EXIT_SUCCESS;
    }
    const struct subcommand *subcommand = find_subcommand(arguments[0]);
    if (subcommand == NULL) {
        failure_set(failure, "unknown command '%s': see `lapse-lab --help`", arguments[0]);
        return EXIT_USAGE;
    }
    for (size_t i = 1; i < count && strcmp(arguments[i], "--") != 0; i++)
        if (asks_for_help(arguments[i])) {
            print_help_of(subcommand, arguments[0]);
            return EXIT_SUCCESS;
        }
    struct options options = options_default();
    size_t skipped = subcommand == &order_subcommand ? 0 : 1;
    if (!options_parse(&options, subcommand->groups | OPTIONS_JSON, arguments + skipped,
                       count - skipped, failure) ||
        !check_operands(subcommand, &options, failure))
        return EXIT_USAGE;
    return subcommand->run(&options, failure);
}

/* A stream has no orientation until something is written to it. */
static bool owes_json(int argc, char **argv)
{
    for (int i = 1; i < argc && strcmp(argv[i], "--") != 0; i++)
        if (strcmp(argv[i], "--json") == 0)
            return fwide(stdout, 0) == 0;
    return false;
}

int main(int argc, char **argv)
{
    signal(SIGPIPE, SIG_IGN);
    setvbuf(stdout, NULL, _IOLBF, 0);
    struct failure failure;
    int status = dispatch((const char *const *)argv + 1, (size_t)argc - 1, &failure);
    if (status != EXIT_SUCCESS)
        fprintf(stderr, "lapse-lab: %s\n", failure.text);
    if (status != EXIT_SUCCESS && owes_json(argc, argv))
        output_json(json_pack("{so}", "error", printable_string(failure.text)));
    return status;
}
