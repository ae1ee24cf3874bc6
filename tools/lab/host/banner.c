#include "tools/lab/host/banner.h"

#include "tools/lab/base/loopback.h"
#include "tools/lab/base/output.h"
#include "tools/lab/cluster/status.h"

#include <errno.h>
#include <stdio.h>

void banner_print_skipped(const struct programs *programs, const struct options *options, FILE *out)
{
    for (size_t i = 0; i < options->setting_count; i++) {
        struct slice name = {options->settings[i], strcspn(options->settings[i], "=")};
        if (programs_lack(programs, name))
            fprintf(out, "Skipped: %s has no %.*s.\n", programs->title, SLICE_FORMAT(name));
    }
}

static void print_shell_word(const char *word)
{
    if (strpbrk(word, " \t\n!\"#$&'()*;<>?[\\]^`{|}~") == NULL) {
        fputs(word, stdout);
        return;
    }
    putchar('\'');
    for (; *word != '\0'; word++)
        if (*word == '\'')
            fputs("'\\''", stdout);
        else
            putchar(*word);
    putchar('\'');
}

/* A command to paste. It names this program as the user did, since it may not be on PATH. */
static void print_hint(const struct options *options, const char *label, const char *command,
                       const char *remark)
{
    printf("%s ", label);
    print_shell_word(program_invocation_name);
    printf(" %s", command);
    if (options->folder != NULL) {
        printf(" --dir ");
        print_shell_word(options->folder);
    }
    puts(remark);
}

static void print_node(const struct node *node)
{
    const struct lab *lab = node->lab;
    printf("  %-3s %-8s ", node->name, node == node_primary(node) ? "primary" : "replica");
    if (lab->options.shards > 0)
        printf("of %s  ", shard_name(node->shard));
    printf("redis-cli %s-p %d", lab->options.shards > 0 ? "-c " : "", node->port);
    if (node->ports[PORT_TLS].number != 0)
        printf("   # TLS on %d", node->ports[PORT_TLS].number);
    if (lab->options.tls) {
        printf(" --tls --cacert ");
        print_shell_word(lab->access.tls_files.authority.text);
    }
    puts(lab->access.password != NULL && node->ports[PORT_TLS].number == 0 ? " --askpass" : "");
}

void banner_print(struct lab *lab)
{
    const struct options *options = &lab->options;
    if (options->json) {
        output_json_line(status_describe_for_owner(lab));
        return;
    }
    printf("%s is up.\n\n", lab->programs.title);
    for (EACH_NODE(node, lab))
        print_node(node);
    putchar('\n');
    for (EACH_ETCD(member, lab))
        printf("  etcd, %-6s http://%s:%d\n", member->name, member->link_host, member->port);
    printf("  Sentinel     " LOOPBACK ":%d", lab->sentinel_port);
    for (EACH_SENTINEL(sentinel, lab))
        if (sentinel->port != lab->sentinel_port)
            printf(", " LOOPBACK ":%d", sentinel->port);
    printf(", service %s\n", options->name);
    printf("  Page         http://" LOOPBACK ":%d/\n", lab->page_port);
    printf("  Logs         %s/NODE/log\n\n", lab->folder.path.text);

    if (!lab->programs.is_lapse)
        printf("Skipped: %s has no replica-max-lag-ms, so reads have no bound on lag.\n",
               lab->programs.title);
    banner_print_skipped(&lab->programs, options, stdout);
    if (lab->programs.faketime.text[0] == '\0' && !options->real_clocks)
        printf("Skipped: libfaketime is not installed, so `skew` and `advance` will not work.\n");
    print_hint(options, "Break it:", "kill n1", "   # --help lists the faults");
    print_hint(options, "Stop it: ", "down", options->detach ? "" : "   # or Ctrl-C");
    fflush(stdout);
}
