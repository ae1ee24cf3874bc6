#include "node/types/hash/translate.h"

#include "node/types/hash/hash.h"

#include <sys/param.h>

/* An unknown command would make a replica drop the whole transaction, but not inside a script. */
#define EXPIRE_IF_KNOWN "redis.pcall('HPEXPIREAT',KEYS[1],unpack(ARGV))"

static void set_deadline(struct translation *translation, const struct key_ref *ref,
                         const struct change *change)
{
    if (translation->may_lack_field_ttls) {
        translation_begin_on(translation, "EVAL", SLICE(EXPIRE_IF_KNOWN));
        translation_add_integer(translation, 1);
        translation_add(translation, ref->key);
        translation->has_risked_field_ttl = true;
    } else {
        translation_begin_on(translation, "HPEXPIREAT", ref->key);
    }
    translation_add_integer(
        translation, MIN(translation_date(ref->store, change->number), FIELD_DEADLINE_MAX_MS));
    translation_add(translation, SLICE("FIELDS"));
    translation_add_integer(translation, 1);
    translation_add(translation, change->member);
}

bool hash_translate(struct translation *translation, const struct key_ref *ref,
                    const struct change *change)
{
    if (change->kind == CHANGE_CREATE)
        return true;
    translation_extend_on(translation, change->kind == CHANGE_PUT ? "HSET" : "HDEL", ref->key);
    translation_add(translation, change->member);
    if (change->kind == CHANGE_REMOVE)
        return true;
    translation_add(translation, change->value);
    if (change->number != NO_DEADLINE)
        set_deadline(translation, ref, change);
    return true;
}
