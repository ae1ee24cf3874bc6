#include "node/types/rdb/build.h"

#include "node/types/descriptor/descriptor.h"
#include "node/types/rdb/form.h"

enum {
    ASKING_STEP_BYTES = 4096,
    TYPE_CODES_MAX = 64,
};

const char RDB_DOES_NOT_FIT[] = "a value that does not fit";

/* Asks whenever the value has grown by a sixteenth. */
bool rdb_may_grow(struct rdb_builder *builder, size_t len)
{
    builder->value_bytes += len;
    if (builder->fits == NULL || builder->value_bytes <= builder->allowed_bytes)
        return true;
    builder->allowed_bytes = builder->value_bytes + builder->value_bytes / 16 + ASKING_STEP_BYTES;
    return builder->fits(builder->fits_context, builder->value_bytes);
}

/* As in Redis, what takes its place counts as a new key. */
static void remove_old_key(struct key_ref *ref)
{
    if (ref->entry != NULL)
        key_delete(ref, EVENT_NONE);
}

const char *rdb_build_plain(struct rdb_builder *builder, struct slice value)
{
    if (value.len > STRING_LEN_MAX)
        return "a string of more than 1 GB";
    if (!rdb_may_grow(builder, value.len))
        return RDB_DOES_NOT_FIT;
    remove_old_key(&builder->ref);
    key_set_string(&builder->ref, value, builder->deadline_ms, EVENT_NONE);
    return NULL;
}

void rdb_begin_parts(struct rdb_builder *builder, const struct rdb_input *input, uint64_t count,
                     rdb_step_fn *part, rdb_step_fn *after)
{
    if (!rdb_is_ok(input))
        return;
    key_create(&builder->ref, builder->type, builder->deadline_ms);
    builder->parts_left = count;
    builder->after_parts = after;
    builder->step = count > 0 ? part : after;
}

static void drop_state(struct rdb_builder *builder)
{
    if (builder->free_state != NULL)
        builder->free_state(builder->state);
    builder->free_state = NULL;
}

void rdb_end_collection(struct rdb_builder *builder, struct rdb_input *input)
{
    (void)input;
    drop_state(builder);
    key_changed(&builder->ref, EVENT_NONE);
    builder->step = NULL;
}

const char *rdb_builder_expect(struct rdb_builder *builder, unsigned code, unsigned version)
{
    bool is_foreign = version == RDB_VERSION_VALKEY && code > RDB_VALKEY_HASH_TIMED;
    uint64_t bit = code < TYPE_CODES_MAX && !is_foreign ? RDB_CODE_BIT(code) : 0;
    for (unsigned type = 0; type < TYPE_COUNT; type++) {
        const struct rdb_form *form = type_descriptor_of(type)->rdb;
        if ((form->codes & bit) != 0) {
            builder->type = type;
            builder->code = code;
            builder->version = version;
            builder->step = form->read;
            builder->number = 0;
            return NULL;
        }
    }
    if (code == RDB_MODULE || code == RDB_MODULE_OLD)
        return "a module's value, and lapse has no modules";
    if (code == RDB_ARRAY && !is_foreign)
        return "an array, a type that lapse does not have";
    return "a record of an unknown type";
}

void rdb_builder_free(struct rdb_builder *builder)
{
    drop_state(builder);
    buffer_free(&builder->name_room);
    buffer_free(&builder->value_room);
    buffer_free(&builder->held);
    buffer_free(&builder->held_texts);
}

static const char *build(struct rdb_builder *builder, struct rdb_payload payload)
{
    struct rdb_input input = {.rest = payload.body};
    unsigned code = rdb_take_byte(&input);
    rdb_refuse(&input, rdb_builder_expect(builder, code, payload.version));
    while (rdb_is_ok(&input) && !rdb_builder_step(builder, &input))
        continue;
    const char *problem = rdb_payload_problem(&input);
    rdb_builder_free(builder);
    return problem == NULL && builder->ref.entry == NULL ? "a collection that is empty" : problem;
}

/* Builds in a keyspace that nobody observes, and moves a good value to the key if asked to. */
static const char *build_aside(struct rdb_builder *builder, struct rdb_payload payload, bool keeps)
{
    struct key_ref target = builder->ref;
    struct aside_store aside;
    store_init_aside(&aside, target.store);
    builder->ref = (struct key_ref){&aside.store, 0, target.key, target.hash, NULL};
    const char *problem = build(builder, payload);
    if (problem == NULL && keeps) {
        remove_old_key(&target);
        key_adopt(&target, &builder->ref);
    } else if (builder->ref.entry != NULL) {
        key_delete(&builder->ref, EVENT_NONE);
    }
    target.store->random = aside.store.random;
    builder->ref = target;
    return problem;
}

const char *rdb_restore(struct rdb_builder *builder, struct rdb_payload payload)
{
    /* A plain value is read whole before it is stored. */
    bool is_plain = payload.body.len > 0 && payload.body.data[0] == RDB_STRING;
    return is_plain ? build(builder, payload) : build_aside(builder, payload, true);
}

const char *rdb_check(struct rdb_builder *builder, struct rdb_payload payload)
{
    return build_aside(builder, payload, false);
}
