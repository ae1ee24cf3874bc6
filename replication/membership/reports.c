/* The members' reports. A process claims its name by writing one. If another process that has the
 * name still lives, it writes its own back, and the newcomer stays out. */
#include "replication/membership/internal.h"

#define OBJECTION_WAIT_US (250 * US_PER_MS)

struct known_report *find_report(const struct membership *membership, struct slice name)
{
    struct known_report *reports = BUFFER_ITEMS(&membership->reports, struct known_report);
    for (size_t i = 0; i < report_count(membership); i++) {
        if (slice_equal(slice_of(reports[i].name), name))
            return &reports[i];
    }
    return NULL;
}

static void take(struct membership *membership, struct slice name,
                 const struct coordinator_entry *entry)
{
    struct known_report *known = find_report(membership, name);
    if (known == NULL) {
        known = BUFFER_PUSH(&membership->reports, struct known_report);
        *known = (struct known_report){0};
        slice_copy_to(known->name, name);
    }
    struct member_report report;
    if (entry->is_deleted || !report_decode(entry->value, &report))
        report = (struct member_report){0};
    /* Also from news that has been overtaken, since the answer to it may be the later news. */
    if (report.id == own_id(membership) && membership->claimed_revision == 0) {
        membership->claimed_revision = entry->revision;
        membership->claimed_at_us = now_us(membership);
    }
    if (entry->revision <= known->revision)
        return;
    known->revision = entry->revision;
    known->is_deleted = entry->is_deleted;
    known->report = report;
}

void reports_take(struct membership *membership, const struct coordinator_entry *entry)
{
    struct buffer prefix = report_key(membership, "");
    struct slice host;
    int port;
    if (entry->key.len > prefix.len && memcmp(entry->key.data, prefix.data, prefix.len) == 0 &&
        member_name_split(slice_after(entry->key, prefix.len), &host, &port))
        take(membership, slice_after(entry->key, prefix.len), entry);
    buffer_free(&prefix);
}

const struct known_report *other_report(const struct membership *membership, size_t index)
{
    const struct known_report *known =
        &BUFFER_ITEMS(&membership->reports, struct known_report)[index];
    return known->report.id != 0 && strcmp(known->name, membership->name) != 0 ? known : NULL;
}

/* A node that was away while the coordinator was restored cannot see that the record went back. */
const struct known_report *find_objector(const struct membership *membership)
{
    const struct shard_record *record = &membership->record;
    for (size_t i = 0; i < report_count(membership) && KEEPS(RULE_HEED_OBJECTORS); i++) {
        const struct known_report *known =
            &BUFFER_ITEMS(&membership->reports, struct known_report)[i];
        if (known->report.is_fenced && known->revision > membership->revision &&
            known->report.cluster_id == record->cluster_id &&
            known->report.epoch >= record->epoch && other_report(membership, i) != NULL)
            return known;
    }
    return NULL;
}

const char *membership_next_applicant(const struct membership *membership, size_t *cursor)
{
    while (*cursor < report_count(membership)) {
        const struct known_report *known = other_report(membership, (*cursor)++);
        if (known != NULL && !known->report.is_stopping &&
            record_find_member(&membership->record, slice_of(known->name)) == NULL)
            return known->name;
    }
    return NULL;
}

const struct member_report *report_of(const struct membership *membership, const char *name)
{
    const struct known_report *known = find_report(membership, slice_of(name));
    return known != NULL && known->report.id != 0 ? &known->report : NULL;
}

int64_t report_revision(const struct membership *membership, const char *name)
{
    const struct known_report *known = find_report(membership, slice_of(name));
    return known != NULL && !known->is_deleted ? known->revision : 0;
}

const struct member_report *report_of_waiting(const struct membership *membership,
                                              const struct shard_member *member)
{
    const struct member_report *report = report_of(membership, member->name);
    return report != NULL && report->epoch == membership->record.epoch && !report->is_fenced
               ? report
               : NULL;
}

const struct member_report *final_report_of(const struct membership *membership,
                                            const struct shard_member *member)
{
    const struct member_report *report = report_of_waiting(membership, member);
    return report != NULL && report->is_orphaned ? report : NULL;
}

bool has_restarted(const struct membership *membership, const struct shard_member *member)
{
    const struct member_report *report = report_of(membership, member->name);
    return report != NULL && report->id != member->id;
}

/* This node's own */

/* Of two processes with one name, the one that the record names keeps it, or else the earlier. */
static void meet_twin(struct membership *membership, uint64_t id)
{
    const struct shard_member *member =
        record_find_member(&membership->record, slice_of(membership->name));
    bool is_recorded = member != NULL && member->id == own_id(membership);
    membership->twin_seen_at_us = now_us(membership);
    if (!is_recorded && !membership->wants_promotion &&
        (id == membership->predecessor_id || (member != NULL && member->id == id)))
        records_fence(membership, FENCE_NAME_TAKEN);
}

void reports_check_name(struct membership *membership)
{
    const struct member_report *stored = report_of(membership, membership->name);
    bool is_anothers = stored != NULL && stored->id != own_id(membership);
    if (membership->claimed_revision == 0) {
        if (is_anothers) {
            membership->predecessor_id = stored->id;
            membership->predecessor_may_live = !stored->is_stopping;
        }
    } else if (is_anothers) {
        if (report_revision(membership, membership->name) > membership->claimed_revision)
            meet_twin(membership, stored->id);
    } else if (!membership->has_name) {
        membership->has_name = !membership->predecessor_may_live ||
                               is_due(membership, membership->claimed_at_us + OBJECTION_WAIT_US);
    }
}

static struct member_report own_report(const struct membership *membership)
{
    const struct replication *replication = membership->replication;
    struct member_report report = {
        .id = own_id(membership),
        .is_fenced = membership->fence != FENCE_NONE,
        .is_stopping = membership->settings.is_leaving,
    };
    /* Once there is a record these decide nothing, and the first write need not be reported. */
    if (!membership_has_joined(membership) || report.is_fenced || membership->misses_primary) {
        report.has_data = has_data(membership);
        report.cluster_id = data_term(membership).cluster_id;
        report.follows_outsider =
            !replication->leases.is_on && replication_follows_primary(replication);
    }
    if (report.is_fenced) {
        report.epoch = MAX(membership->record.epoch, data_term(membership).epoch);
    } else if (membership->misses_primary) {
        struct term term =
            history_term_of(&replication->history, replication_position(replication));
        report.epoch = membership->record.epoch;
        report.is_orphaned = membership->is_orphaned;
        report.is_whole = replication->whole;
        report.priority = replication->leases.priority;
        if (replication->whole && history_has_writes(&replication->history)) {
            report.data_epoch = term.cluster_id == membership->record.cluster_id ? term.epoch : 0;
            report.offset = replication->log.end;
        }
    }
    return report;
}

bool report_is_current(const struct membership *membership)
{
    const struct member_report *stored = report_of(membership, membership->name);
    struct member_report report = own_report(membership);
    return stored != NULL && report_equal(stored, &report);
}

void reports_keep_current(struct membership *membership)
{
    if (membership->fence == FENCE_NAME_TAKEN || report_is_current(membership))
        return;
    int64_t revision = report_revision(membership, membership->name);
    struct member_report report = own_report(membership);
    if (attempt_is_due(membership, &membership->report_attempt, revision))
        send_report(membership, &report, revision);
}
