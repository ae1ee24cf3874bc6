#include "proto/member_report.h"

#include "proto/json.h"

void report_encode(const struct member_report *report, struct buffer *json)
{
    json_append_to(json,
                   json_pack("{so so sb sb sb sb sI sb sb sI sI si}", "id", id_to_json(report->id),
                             "cluster", id_to_json(report->cluster_id), "has_data",
                             report->has_data, "follows_outsider", report->follows_outsider,
                             "fenced", report->is_fenced, "stopping", report->is_stopping, "epoch",
                             (json_int_t)report->epoch, "orphaned", report->is_orphaned, "whole",
                             report->is_whole, "data_epoch", (json_int_t)report->data_epoch,
                             "offset", (json_int_t)report->offset, "priority", report->priority));
}

static bool is_in_range(json_int_t number)
{
    return number >= 0 && number < INT64_MAX / 2;
}

bool report_decode(struct slice json, struct member_report *report)
{
    const char *id = NULL;
    const char *cluster = NULL;
    int has_data = 0, follows_outsider = 0, is_fenced = 0, is_stopping = 0, is_whole = 0;
    int is_orphaned = 0;
    json_int_t epoch = 0, data_epoch = 0, offset = 0;
    int priority = 0;
    json_t *root = json_loadb(json.data, json.len, 0, NULL);
    bool is_sound =
        json_unpack(root, "{ss ss sb sb sb sb sI sb sb sI sI si}", "id", &id, "cluster", &cluster,
                    "has_data", &has_data, "follows_outsider", &follows_outsider, "fenced",
                    &is_fenced, "stopping", &is_stopping, "epoch", &epoch, "orphaned", &is_orphaned,
                    "whole", &is_whole, "data_epoch", &data_epoch, "offset", &offset, "priority",
                    &priority) == 0;
    *report = (struct member_report){
        .has_data = has_data != 0,
        .follows_outsider = follows_outsider != 0,
        .is_fenced = is_fenced != 0,
        .is_stopping = is_stopping != 0,
        .epoch = (uint64_t)epoch,
        .is_orphaned = is_orphaned != 0,
        .is_whole = is_whole != 0,
        .data_epoch = (uint64_t)data_epoch,
        .offset = (uint64_t)offset,
        .priority = priority,
    };
    is_sound = is_sound && id_parse(slice_of(id), &report->id) &&
               id_parse(slice_of(cluster), &report->cluster_id) && is_in_range(epoch) &&
               is_in_range(data_epoch) && is_in_range(offset);
    json_decref(root);
    return is_sound;
}

bool report_equal(const struct member_report *a, const struct member_report *b)
{
    return a->id == b->id && a->cluster_id == b->cluster_id && a->has_data == b->has_data &&
           a->follows_outsider == b->follows_outsider && a->is_fenced == b->is_fenced &&
           a->is_stopping == b->is_stopping && a->epoch == b->epoch &&
           a->is_orphaned == b->is_orphaned && a->is_whole == b->is_whole &&
           a->data_epoch == b->data_epoch && a->offset == b->offset && a->priority == b->priority;
}
