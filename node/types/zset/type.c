#include "node/types/descriptor/descriptor.h"
#include "node/types/members/storage/member_form.h"
#include "node/types/zset/commands.h"
#include "node/types/zset/rdb.h"
#include "node/types/zset/translate.h"
#include "node/types/zset/zset.h"

static const char *zset_encoding(const struct entry *entry)
{
    return entry->indirect || records_have_long_text(entry) ? "skiplist" : "listpack";
}

static void each_element(const struct entry *entry, struct rank_range range, text_fn *visit,
                         void *context)
{
    zset_each(entry, range, members_visit_name, &(struct name_visitor){visit, context});
}

const struct command_group GROUP_SORTED_SET = {"sorted-set", "sortedset", TYPE_ZSET,
                                               .argument_overhead_bytes = 20};
const struct command_group GROUP_GEO = {"geo", "geo", TYPE_ZSET, .argument_overhead_bytes = 12};

static const struct command_family *const FAMILIES[] = {
    &zset_commands,     &zset_algebra_commands, &geo_commands, &geo_search_commands,
    &zset_pop_commands, &zset_range_commands,   NULL,
};

const struct type_descriptor zset_type = {
    .ops =
        {
            .name = "zset",
            .encoding = zset_encoding,
            MEMBERS_OPS,
        },
    .rdb = &zset_rdb_form,
    .families = FAMILIES,
    .translate = zset_translate,
    .sortable = {members_count_stored, each_element, .has_order = true},
};
