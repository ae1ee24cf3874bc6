#include "tools/common/duration.h"
#include "tools/ctl/base/tls.h"
#include "tools/ctl/verbs/verbs.h"

#include <openssl/ssl.h>
#include <sys/resource.h>

static const char USAGE[] =
    "Usage: lapse-ctl [OPTION...] VERB [ARGUMENT]\n"
    "\n"
    "  status [--strict]           Show roles, lag, who is in sync, and what is wrong\n"
    "  switchover [HOST:PORT]      Hand the primary's role to a replica, losing nothing\n"
    "  promote [HOST:PORT]         Make this node, or that one, the primary. May lose writes\n"
    "  forget HOST:PORT | SHARD    Take a stopped node or an empty shard off the record\n"
    "  backup PATH                 Write an RDB file; for a cluster, a folder of them\n"
    "  restore PATH                Replace all data with a backup's\n"
    "  rebalance [--dry-run]       Give each shard an even share of the slots\n"
    "  drain SHARD [--dry-run]     Move a shard's slots to the others\n"
    "\n"
    "  --shard NAME                For status, switchover, backup and restore: only that shard\n"
    "  --yes                       Answer the question of promote and restore\n"
    "  --json                      Print the result as one JSON object\n"
    "  --wait DURATION             Give up on work that makes no progress for so long (60s)\n"
    "  --help, --version\n"
    "\n"
    "Any node will do, reached as with redis-cli:\n"
    "  -h HOST (127.0.0.1)  -p PORT (6379)  -s SOCKET  -u redis[s]://USER:PASSWORD@HOST:PORT\n"
    "  -t SECONDS                  Count a node that is silent for so long as down (1)\n"
    "  --user NAME  -a, --pass PASSWORD  --askpass  or REDISCLI_AUTH in the environment\n"
    "  --tls  --cacert FILE  --cacertdir FOLDER  --cert FILE  --key FILE  --sni NAME\n"
    "  --insecure  --tls-ciphers LIST  --tls-ciphersuites LIST\n"
    "\n"
    "Exit status: 0 done, 1 failed, 2 wrong usage, 3 the node cannot be reached or refuses the\n"
    "login, 4 status found keys without a primary, 5 the answer was no, 130 interrupted.\n";

static const struct verb {
    const char *name;
    verb_fn *run;
    unsigned options;
    const char *operand; /* NULL if it takes none, and empty if it may have one */
} VERBS[] = {
    {"status", run_status, OPTION_SHARD | OPTION_STRICT, NULL},
    {"switchover", run_switchover, OPTION_SHARD, ""},
    {"promote", run_promote, 0, ""},
    {"forget", run_forget, 0, "a node's HOST:PORT, or a shard's name"},
    {"backup", run_backup, OPTION_SHARD, "the path to write to"},
    {"restore", run_restore, OPTION_SHARD, "the path of a backup"},
    {"rebalance", run_rebalance, OPTION_DRY_RUN, NULL},
    {"drain", run_drain, OPTION_DRY_RUN, "a shard's name"},
};

static bool fits_verb(struct ctl *ctl, const struct verb *verb)
{
    const struct options *options = &ctl->options;
    unsigned unfit = options->given & ~(verb->options | OPTION_YES);
    if (unfit != 0)
        return STOP(ctl, "%s does not take %s", verb->name, options_name_of(unfit));
    if (verb->operand == NULL)
        return options->operand == NULL || STOP(ctl, "%s takes no argument", verb->name);
    return verb->operand[0] == '\0' || (options->operand != NULL && options->operand[0] != '\0') ||
           STOP(ctl, "%s needs %s", verb->name, verb->operand);
}

static const struct verb *find_verb(struct ctl *ctl)
{
    const char *name = ctl->options.verb;
    for (size_t i = 0; name != NULL && i < COUNT_OF(VERBS); i++) {
        if (slice_is(slice_of(name), VERBS[i].name))
            return fits_verb(ctl, &VERBS[i]) ? &VERBS[i] : NULL;
    }
    if (name == NULL)
        failure_set(&ctl->failure, "say what to do, such as status");
    else
        failure_set(&ctl->failure, "unknown verb %s", name);
    return NULL;
}

/* Every node is asked at the same time. */
static void allow_many_sockets(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

static bool run(struct ctl *ctl)
{
    const struct options *options = &ctl->options;
    const struct verb *verb = find_verb(ctl);
    if (verb == NULL || (options->asks_password && !ctl_ask_password(ctl)))
        return false;
    if (options->tls.is_on && (ctl->tls = tls_context_create(&options->tls, &ctl->failure)) == NULL)
        return false;
    ctl->failure_code = EXIT_FAILED;
    allow_many_sockets();
    struct survey survey;
    bool is_done = survey_take(&survey, ctl) && verb->run(ctl, &survey);
    survey_free(&survey);
    return is_done;
}

static enum exit_code report(struct ctl *ctl, bool is_done)
{
    enum exit_code code = is_done ? EXIT_DONE : ctl->failure_code;
    ctl_end_progress(ctl);
    if (!is_done && is_interrupted())
        code = EXIT_INTERRUPTED;
    if (!is_done) {
        fprintf(stderr, "lapse-ctl: %s%s\n", ctl->failure.text,
                code == EXIT_USAGE ? ". See lapse-ctl --help" : "");
        json_object_set_new(ctl->result, "error", json_text(ctl->failure.text));
    }
    json_object_set_new(ctl->result, "ok", json_boolean(is_done));
    if (ctl->options.wants_json) {
        json_dumpf(ctl->result, stdout, JSON_INDENT(2));
        putchar('\n');
    }
    return code;
}

int main(int count, char **arguments)
{
    struct ctl ctl = {.result = json_pack("{sb s[]}", "ok", false, "warnings"),
                      .failure_code = EXIT_USAGE,
                      .progress_at_ms = monotonic_ms()};
    interrupts_catch();
    bool is_valid = options_parse(&ctl.options, count, arguments, &ctl.failure);
    enum exit_code code = EXIT_DONE;
    if (ctl.options.wants_help)
        fputs(USAGE, stdout);
    else if (ctl.options.wants_version)
        puts("lapse-ctl " LAPSE_VERSION);
    else
        code = report(&ctl, is_valid && run(&ctl));
    SSL_CTX_free(ctl.tls);
    json_decref(ctl.result);
    options_free(&ctl.options);
    return (int)code;
}
