#include "tools/lab/audit/report.h"

#include "tools/common/text.h"
#include "tools/lab/cluster/status.h"
#include "tools/lab/judge/judge.h"

#include <inttypes.h>
#include <libxml/xmlwriter.h>

enum {
    FINDINGS_PRINTED = 3
};

int64_t report_finding_count(const json_t *report)
{
    const json_t *groups = json_object_get(report, "groups");
    int64_t count = 0;
    for (size_t i = 0; i < json_array_size(groups); i++)
        count += status_number(json_array_get(groups, i), "count");
    return count;
}

static void append_count(struct buffer *out, int64_t count, const char *noun)
{
    const char *ending = noun[strlen(noun) - 1] == 's' ? "es" : "s";
    buffer_printf(out, "%" PRId64 " %s%s", count, noun, count == 1 ? "" : ending);
}

static void append_heading(struct buffer *out, const json_t *group)
{
    append_count(out, status_number(group, "count"), status_text(group, "verdict"));
    buffer_printf(out, " of %s", status_text(group, "pattern"));
}

static void append_finding(struct buffer *out, const json_t *finding, const char *verdict)
{
    const char *fault = status_text(finding, "fault");
    buffer_printf(out, "  %s %s", status_text(finding, "command"), status_text(finding, "key"));
    if (status_number(finding, "database") > 0)
        buffer_printf(out, " (database %" PRId64 ")", status_number(finding, "database"));
    buffer_printf(out, " by %s on %s, %.1f ms %s, under %s\n", status_text(finding, "client"),
                  status_text(finding, "node"), json_real_value(json_object_get(finding, "age_ms")),
                  strcmp(verdict, verdict_name(VERDICT_EXPIRED_READ)) == 0 ? "after the deadline"
                  : strcmp(verdict, verdict_name(VERDICT_LOST_WRITE)) == 0 ? "before it was lost"
                                                                           : "after the write",
                  *fault != '\0' ? fault : "no fault");
    if (*status_text(finding, "expected") != '\0')
        buffer_printf(out, "    got      %s\n    expected %s\n", status_text(finding, "got"),
                      status_text(finding, "expected"));
}

static void append_details(struct buffer *out, const json_t *group, size_t most)
{
    const json_t *findings = json_object_get(group, "findings");
    const json_t *cure = json_object_get(group, "cure");
    size_t shown = 0;
    for (; shown < json_array_size(findings) && shown < most; shown++)
        append_finding(out, json_array_get(findings, shown), status_text(group, "verdict"));
    if ((int64_t)shown < status_number(group, "count"))
        buffer_printf(out, "  and %" PRId64 " more\n",
                      status_number(group, "count") - (int64_t)shown);
    buffer_printf(out, "  Cure: ");
    if (*status_text(cure, "setting") != '\0')
        buffer_printf(out, "--set %s, or ", status_text(cure, "setting"));
    buffer_printf(out, "%s.\n", status_text(cure, "habit"));
}

static void append_summary(struct buffer *out, const json_t *report)
{
    int64_t reads = status_number(report, "reads");
    int64_t writes = status_number(report, "acknowledged_writes");
    append_count(out, report_finding_count(report), "finding");
    buffer_printf(out, " in ");
    append_count(out, reads, "read");
    buffer_printf(out, " and ");
    append_count(out, writes, "acknowledged write");
    buffer_printf(out, ".\n");
    if (reads + writes == 0)
        buffer_printf(out, "Does the command connect to $REDIS_URL?\n");
    if (status_number(report, "unjudged_reads") > 0) {
        append_count(out, status_number(report, "unjudged_reads"), "read");
        buffer_printf(out, " could not be judged.\n");
    }
    if (status_number(report, "unjudged_writes") > 0) {
        append_count(out, status_number(report, "unjudged_writes"), "write");
        buffer_printf(out, " that may have changed nothing did not reach the next primary.\n");
    }
    if (status_number(report, "ordinary_lag_reads") > 0) {
        append_count(out, status_number(report, "ordinary_lag_reads"), "read");
        buffer_printf(out, " met a replica's ordinary lag, with no fault to blame.\n");
    }
    if (json_is_true(json_object_get(report, "scenario_cut_short")))
        buffer_printf(out, "The command ended before the scenario had run to its end.\n");
    if (json_is_integer(json_object_get(report, "seed")))
        buffer_printf(out, "Repeat these faults with --seed %" PRId64 ".\n",
                      status_number(report, "seed"));
}

void report_print(const json_t *report, FILE *out)
{
    const json_t *groups = json_object_get(report, "groups");
    struct buffer text = {0};
    for (size_t i = 0; i < json_array_size(groups); i++) {
        buffer_printf(&text, "\n");
        append_heading(&text, json_array_get(groups, i));
        buffer_printf(&text, "\n");
        append_details(&text, json_array_get(groups, i), FINDINGS_PRINTED);
    }
    buffer_printf(&text, "\n");
    append_summary(&text, report);
    fputs(text_of(&text), out);
    buffer_free(&text);
}

static void write_attribute(xmlTextWriterPtr xml, const char *name, const char *value)
{
    xmlTextWriterWriteAttribute(xml, BAD_CAST name, BAD_CAST value);
}

static void start_case(xmlTextWriterPtr xml, const char *kind, const char *name)
{
    xmlTextWriterStartElement(xml, BAD_CAST "testcase");
    write_attribute(xml, "classname", kind);
    write_attribute(xml, "name", name);
}

static void write_problem(xmlTextWriterPtr xml, const char *element, const char *message,
                          const char *details)
{
    xmlTextWriterStartElement(xml, BAD_CAST element);
    write_attribute(xml, "message", message);
    xmlTextWriterWriteString(xml, BAD_CAST details);
    xmlTextWriterEndElement(xml);
}

/* A failed case for each group, or one that passes. */
static void write_cases(xmlTextWriterPtr xml, const json_t *groups, const char *verdict)
{
    size_t count = 0;
    for (size_t i = 0; i < json_array_size(groups); i++) {
        const json_t *group = json_array_get(groups, i);
        if (strcmp(status_text(group, "verdict"), verdict) != 0)
            continue;
        count++;
        struct buffer heading = {0}, details = {0};
        append_heading(&heading, group);
        append_details(&details, group, SIZE_MAX);
        start_case(xml, verdict, status_text(group, "pattern"));
        write_problem(xml, "failure", text_of(&heading), text_of(&details));
        xmlTextWriterEndElement(xml);
        buffer_free(&heading);
        buffer_free(&details);
    }
    if (count > 0)
        return;
    start_case(xml, verdict, "none");
    xmlTextWriterEndElement(xml);
}

static size_t count_cases(const json_t *groups)
{
    size_t count = 1 + json_array_size(groups);
    for (enum verdict verdict = 0; verdict_is_wrong(verdict); verdict++) {
        bool was_found = false;
        for (size_t i = 0; i < json_array_size(groups); i++)
            was_found |= strcmp(status_text(json_array_get(groups, i), "verdict"),
                                verdict_name(verdict)) == 0;
        count += !was_found;
    }
    return count;
}

bool report_write_junit(const json_t *report, FILE *out)
{
    const json_t *groups = json_object_get(report, "groups");
    const char *problem = status_text(report, "problem");
    xmlTextWriterPtr xml = xmlNewTextWriter(xmlOutputBufferCreateFile(out, NULL));
    xmlTextWriterSetIndent(xml, 1);
    xmlTextWriterStartDocument(xml, NULL, "UTF-8", NULL);
    xmlTextWriterStartElement(xml, BAD_CAST "testsuite");
    write_attribute(xml, "name", "lapse-lab audit");
    xmlTextWriterWriteFormatAttribute(xml, BAD_CAST "tests", "%zu", count_cases(groups));
    xmlTextWriterWriteFormatAttribute(xml, BAD_CAST "failures", "%zu", json_array_size(groups));
    write_attribute(xml, "errors", *problem != '\0' ? "1" : "0");
    start_case(xml, "command", "runs to its end");
    if (*problem != '\0')
        write_problem(xml, "error", problem, "");
    xmlTextWriterEndElement(xml);
    for (enum verdict verdict = 0; verdict_is_wrong(verdict); verdict++)
        write_cases(xml, groups, verdict_name(verdict));
    struct buffer summary = {0};
    append_summary(&summary, report);
    xmlTextWriterWriteElement(xml, BAD_CAST "system-out", BAD_CAST text_of(&summary));
    buffer_free(&summary);
    bool is_written = xmlTextWriterEndDocument(xml) >= 0;
    xmlFreeTextWriter(xml);
    return is_written && fflush(out) == 0 && !ferror(out);
}
