/* All the nodes that can be found from one, asked at the same time. Under a coordinator its records
 * name them; otherwise the links of replication do. */
#pragma once

#include "tools/ctl/survey/node.h"

struct shard {
    char *name;
    struct shard_record record; /* only under a coordinator */
    struct buffer nodes;        /* of struct node * */
    struct node *primary;       /* it may be down. NULL if none is known */
};

struct survey {
    struct node *seed; /* the node that was asked first */
    bool is_coordinated;
    bool is_cluster;
    struct buffer nodes;  /* of struct node * */
    struct buffer shards; /* of struct shard *, in order of their names */
    struct buffer faults; /* of struct failure: records that cannot be read */
};

/* Of a list of pointers. NULL past its end. */
static inline void *list_at(const struct buffer *list, size_t index)
{
    return index < BUFFER_COUNT(list, void *) ? BUFFER_ITEMS(list, void *)[index] : NULL;
}

#define FOR_EACH(tag, item, list)                                                \
    for (size_t item##_index = 0, item##_once = 1; item##_once; item##_once = 0) \
        for (struct tag * (item); ((item) = list_at(list, item##_index)) != NULL; item##_index++)
#define FOR_NODES(item, owner) FOR_EACH(node, item, &(owner)->nodes)
#define FOR_SHARDS(item, survey) FOR_EACH(shard, item, &(survey)->shards)

/* Starts at the node that the options name. It must be freed in either case. */
bool survey_take(struct survey *survey, struct ctl *ctl);
/* Starts at any node that it knows, and replaces all nodes and shards. On failure it is unchanged.
 */
bool survey_retake(struct survey *survey, struct ctl *ctl);
void survey_free(struct survey *survey);

/* NULL if there is none. */
struct shard *survey_find_shard(const struct survey *survey, const char *name);
/* These stop the ctl where they return NULL. Without a name, the first gives the seed's shard. */
struct shard *survey_need_shard(const struct survey *survey, struct ctl *ctl, const char *name);
struct node *survey_need_node(const struct survey *survey, struct ctl *ctl, const char *address);
struct node *shard_need_primary(const struct shard *shard, struct ctl *ctl);

struct slot_set survey_unowned_slots(const struct survey *survey);
bool shard_has_node(const struct shard *shard, struct slice name);
bool shard_has_in_sync(const struct survey *survey, const struct node *node);

static inline bool shard_serves(const struct shard *shard)
{
    return shard->primary != NULL && node_serves(shard->primary);
}
