#include "tools/lab/check/check.h"

#include "tools/common/duration.h"
#include "tools/lab/check/injector.h"
#include "tools/lab/check/workload.h"
#include "tools/lab/cluster/status.h"
#include "tools/lab/host/banner.h"

#include <inttypes.h>

static void print_json(const struct findings *found, const struct recording *recording,
                       const char *server, const struct options *options)
{
    const struct {
        const char *name;
        int64_t value;
    } figures[] = {
        {"seed", options->seed},
        {options->fault_count > 0 ? "faults" : "duration_ms",
         options->fault_count > 0 ? options->fault_count : options->duration_ms},
        {"reads", found->reads},
        {"refused_reads", recording->refused_reads},
        {"expired_reads", found->expired_reads},
        {"expired_worst_ms", found->expired_worst_us / 1000},
        {"stale_reads", found->stale_reads},
        {"stale_worst_ms", found->stale_worst_us / 1000},
        {"false_misses", found->false_misses},
        {"foreign_reads", found->foreign_reads},
        {"acknowledged_writes", found->acknowledged_writes},
        {"failed_writes", found->failed_writes},
        {"lost_writes", found->lost_writes},
        {"failovers", recording->failovers},
        {"without_primary_ms", found->outage_us / 1000},
        {"without_primary_worst_ms", found->outage_worst_us / 1000},
    };
    json_t *report = json_pack("{ss}", "server", server);
    for (size_t i = 0; i < COUNT_OF(figures); i++)
        json_object_set_new(report, figures[i].name, json_integer(figures[i].value));
    json_dumpf(report, stdout, JSON_INDENT(2));
    putchar('\n');
    json_decref(report);
}

static void print_row(const char *label, int64_t figure, const char *unit, const char *worst_label,
                      int64_t worst_us)
{
    printf("  %-26s %7" PRId64 "%s", label, figure, unit);
    if (figure > 0 && worst_label != NULL)
        printf("%*s%s %" PRId64 " ms", 6 - (int)strlen(unit), "", worst_label, worst_us / 1000);
    putchar('\n');
}

static void print_table(const struct findings *found, const struct recording *recording)
{
    printf("\n%" PRId64 " reads answered and %" PRId64 " refused; %" PRId64
           " writes acknowledged and %" PRId64 " failed.\n\n",
           found->reads, recording->refused_reads, found->acknowledged_writes,
           found->failed_writes);
    print_row("changes of primary", recording->failovers, "", NULL, 0);
    print_row("expired reads", found->expired_reads, "", "worst", found->expired_worst_us);
    print_row("stale reads", found->stale_reads, "", "worst", found->stale_worst_us);
    print_row("false misses", found->false_misses, "", NULL, 0);
    print_row("lost acknowledged writes", found->lost_writes, "", NULL, 0);
    print_row("time without a primary", found->outage_us / 1000, " ms", "longest",
              found->outage_worst_us);
}

static bool report(struct recording *recording, const char *server, const struct options *options,
                   struct failure *failure)
{
    struct findings found = history_judge(&recording->writes, &recording->reads);
    if (options->json)
        print_json(&found, recording, server, options);
    else
        print_table(&found, recording);
    if (found.foreign_reads > 0)
        return FAIL(failure, "%" PRId64 " reads returned a value never written to their key",
                    found.foreign_reads);
    if (found.expired_reads > 0)
        return FAIL(failure, "%" PRId64 " reads returned an expired key", found.expired_reads);
    if (options->etcd && found.lost_writes > 0)
        return FAIL(failure, "%" PRId64 " acknowledged writes were lost", found.lost_writes);
    const char *reads = options_setting(options, "replica-reads");
    if (options->etcd && (reads == NULL || strcasecmp(reads, "fresh") == 0) &&
        found.stale_reads + found.false_misses > 0)
        return FAIL(failure, "%" PRId64 " reads missed an acknowledged write",
                    found.stale_reads + found.false_misses);
    return found.acknowledged_writes > 0 || FAIL(failure, "no write was acknowledged");
}

static bool run_on(struct harness *harness, const struct options *options, const char *server,
                   FILE *progress, struct failure *failure)
{
    struct workload *workload = workload_start(harness->status, options->seed);
    bool ran = injector_run(harness, options, progress, failure);
    struct recording recording = workload_stop(workload);
    recording.failovers = status_number(harness->status, "failovers");
    bool passed = ran && workload_find_survivors(&recording, harness->status, failure) &&
                  report(&recording, server, options, failure);
    buffer_free(&recording.writes);
    buffer_free(&recording.reads);
    return passed;
}

bool check_run(const struct options *options, struct failure *failure)
{
    struct programs programs;
    if (options->replicas == 0)
        return FAIL(failure, "the checker needs at least one replica");
    if (!programs_find(&programs, options, failure))
        return false;
    FILE *progress = options->json ? stderr : stdout;
    struct duration_text length = duration_format(options->duration_ms);
    if (options->fault_count > 0)
        snprintf(length.text, sizeof length.text, "%d fault%s", (int)options->fault_count,
                 options->fault_count == 1 ? "" : "s");
    fprintf(progress, "Checking %s for %s with seed %" PRId64 ".\n", programs.title, length.text,
            options->seed);
    banner_print_skipped(&programs, options, progress);
    struct harness harness = {0};
    bool passed = harness_start(&harness, options, failure) &&
                  run_on(&harness, options, programs.title, progress, failure);
    struct failure later;
    return harness_end(&harness, passed ? failure : &later) && passed;
}
