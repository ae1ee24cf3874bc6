#include "node/types/hash/translate.h"

#include "node/types/hash/hash.h"

#include <sys/param.h>

#define EXPIRE_IF_KNOWN "redis.pcall('HPEXPIREAT',KEYS[1],unpack(ARGV))"

static const char LACKS_FIELD_TTLS[] =
    "A hash field has a TTL, which a replica before Redis 7.4 or Valkey 9 cannot hold. There it "
    "stays until this node deletes it, or for good after a promotion";

static void set_deadline(struct translation *translation, const struct key_ref *ref,
                         const struct change *change)
{
    if (translation->may_lack_field_ttls) {
        translation_begin_script(translation, EXPIRE_IF_KNOWN, ref->key);
        translation_warn(translation, LACKS_FIELD_TTLS);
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
