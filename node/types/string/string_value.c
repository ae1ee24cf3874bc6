#include "node/types/string/string_value.h"

#include "node/store/heap/pages.h"

void string_patch(struct key_ref *ref, size_t offset, struct slice bytes, enum event event)
{
    key_before_edit(ref);
    size_t old_len = entry_value(ref->entry).len;
    if (offset + bytes.len > old_len)
        key_resize_value(ref, offset + bytes.len);
    char *string = entry_value_bytes(ref->entry);
    if (offset > old_len)
        pages_zero(string + old_len, offset - old_len);
    slice_copy_to(string + offset, bytes);
    key_emit(ref,
             (struct change){
                 .kind = CHANGE_PATCH, .event = event, .value = bytes, .number = (int64_t)offset});
}
