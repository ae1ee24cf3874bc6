#include "node/types/zset/translate.h"

#include "proto/number.h"

bool zset_translate(struct translation *translation, const struct key_ref *ref,
                    const struct change *change)
{
    if (change->kind == CHANGE_CREATE)
        return true;
    translation_extend_on(translation, change->kind == CHANGE_PUT ? "ZADD" : "ZREM", ref->key);
    if (change->kind == CHANGE_PUT) {
        double score;
        char room[NUMBER_TEXT_MAX];
        memcpy(&score, &change->number, sizeof score);
        translation_add(translation, number_format_double(room, score));
    }
    translation_add(translation, change->member);
    return true;
}
