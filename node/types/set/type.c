#include "node/types/descriptor/descriptor.h"
#include "node/types/members/storage/member_form.h"
#include "node/types/set/commands.h"
#include "node/types/set/rdb.h"
#include "node/types/set/translate.h"

static const char *set_encoding(const struct entry *entry)
{
    if (form_of(entry) == &integers_form)
        return "intset";
    return entry->indirect || records_have_long_text(entry) ? "hashtable" : "listpack";
}

static void each_element(const struct entry *entry, struct rank_range range, text_fn *visit,
                         void *context)
{
    (void)range;
    members_each(entry, HIDE_NOTHING, members_visit_name, &(struct name_visitor){visit, context});
}

const struct command_group GROUP_SET = {"set", "set", TYPE_SET, .argument_overhead_bytes = 16};

static const struct command_family *const FAMILIES[] = {
    &set_commands,
    &set_algebra_commands,
    NULL,
};

const struct type_descriptor set_type = {
    .ops =
        {
            .name = "set",
            .encoding = set_encoding,
            MEMBERS_OPS,
        },
    .rdb = &set_rdb_form,
    .families = FAMILIES,
    .translate = set_translate,
    .sortable = {members_count_stored, each_element, .has_order = false},
};
