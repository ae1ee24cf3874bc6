#include "node/types/string/translate.h"

bool string_translate(struct translation *translation, const struct key_ref *ref,
                      const struct change *change)
{
    int64_t offset = change->number;
    struct slice bytes = change->value;
    /* SETRANGE pads a string only for at least one byte. */
    if (bytes.len == 0 && offset > 0)
        bytes = (struct slice){entry_value(ref->entry).data + --offset, 1};
    translation_begin_on(translation, "SETRANGE", ref->key);
    translation_add_integer(translation, offset);
    translation_add(translation, bytes);
    return true;
}
