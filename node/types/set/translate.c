#include "node/types/set/translate.h"

bool set_translate(struct translation *translation, const struct key_ref *ref,
                   const struct change *change)
{
    if (change->kind == CHANGE_CREATE)
        return true;
    translation_extend_on(translation, change->kind == CHANGE_PUT ? "SADD" : "SREM", ref->key);
    translation_add(translation, change->member);
    return true;
}
