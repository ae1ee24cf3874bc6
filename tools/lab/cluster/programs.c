#include "tools/lab/cluster/programs.h"

#include "tools/common/text.h"
#include "tools/lab/base/process.h"

#include <glob.h>
#include <stdio.h>
#include <stdlib.h>

static const char *const lapse_only_names[] = {
    "expire-strategy",  "replica-expiry",        "replica-max-lag-ms", "sync-replicas",
    "sync-timeout-ms",  "recover-from-replicas", "LAPSE.POSITION",     "LAPSE.AWAIT",
    "replica-reads",    "replica-wait-ms",       "replica-writes",     "coordinator",
    "failover-after-ms"};

bool is_lapse_only(struct slice name)
{
    for (size_t i = 0; i < COUNT_OF(lapse_only_names); i++)
        if (slice_is(name, lapse_only_names[i]))
            return true;
    return false;
}

bool programs_lack(const struct programs *programs, struct slice name)
{
    return !programs->is_lapse && is_lapse_only(name);
}

/* The stock servers print "Redis server v=8.8.0 sha=...". */
static bool identify_server(struct programs *programs, struct failure *failure)
{
    struct buffer output = {0};
    process_capture((const char *[]){programs->server.text, "--version", NULL}, &output);
    const char *text = text_of(&output);
    char product[16];
    char version[32];
    programs->is_lapse = strncasecmp(text, "lapse", 5) == 0;
    bool known = sscanf(text, "%15[A-Za-z]%*[^0-9]%31[0-9.]", product, version) == 2 &&
                 (programs->is_lapse || strstr(text, " v=") != NULL);
    /* lapse gives the version of Redis first, and then its own. */
    const char *own = strstr(text, "lapse_version=");
    known = known && (own == NULL || sscanf(own, "lapse_version=%31[0-9.]", version) == 1);
    buffer_free(&output);
    if (!known)
        return FAIL(failure, "%s is not a lapse, Redis or Valkey server, to judge by its --version",
                    programs->server.text);
    snprintf(programs->title, sizeof programs->title, "%s %s", product, version);
    return true;
}

static bool find_sentinel(struct programs *programs, const char *given, struct failure *failure)
{
    static const char *const names[] = {"redis-sentinel", "valkey-sentinel", "redis-server",
                                        "valkey-server"};
    if (given != NULL)
        return program_find(given, NULL, &programs->sentinel) ||
               FAIL(failure, "cannot run the Sentinel '%s': no such program", given);
    if (!programs->is_lapse) {
        programs->sentinel = programs->server;
        return true;
    }
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (program_find(names[i], NULL, &programs->sentinel))
            return true;
    return FAIL(failure, "--sentinel needs redis-sentinel or valkey-sentinel: install one, or name "
                         "it with --sentinel-server");
}

static bool find_etcd(struct programs *programs, const char *given, struct failure *failure)
{
    if (!programs->is_lapse)
        return FAIL(failure, "%s cannot be coordinated by etcd", programs->title);
    if (given != NULL)
        return program_find(given, NULL, &programs->etcd) ||
               FAIL(failure, "cannot run the etcd '%s': no such program", given);
    return program_find("etcd", NULL, &programs->etcd) ||
           FAIL(failure, "etcd is not on PATH: install etcd-server, or name it with --etcd-server");
}

static void find_faketime(struct path *library)
{
    const char *pattern = getenv("LAPSE_LIBFAKETIME");
    if (pattern == NULL)
        pattern = "/usr/{lib/*,lib64,lib,local/lib}/faketime/libfaketimeMT.so.1";
    glob_t found;
    if (glob(pattern, GLOB_BRACE, NULL, &found) != 0)
        return;
    if (realpath(found.gl_pathv[0], library->text) == NULL)
        library->text[0] = '\0';
    globfree(&found);
}

bool programs_find(struct programs *programs, const struct options *options,
                   struct failure *failure)
{
    *programs = (struct programs){0};
    if (options->server != NULL && !program_find(options->server, NULL, &programs->server))
        return FAIL(failure, "cannot run the server '%s': no such program", options->server);
    if (options->server == NULL &&
        !program_find("lapse-server", program_own_folder().text, &programs->server))
        return FAIL(failure, "lapse-server is neither beside lapse-lab nor on PATH: run `make`, or "
                             "name a server with --server");
    if (!options->real_clocks)
        find_faketime(&programs->faketime);
    return identify_server(programs, failure) &&
           (!options->etcd || find_etcd(programs, options->etcd_server, failure)) &&
           (!options->sentinel || find_sentinel(programs, options->sentinel_server, failure));
}
