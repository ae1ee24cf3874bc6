#include "node/types/descriptor/translation.h"

#include "proto/number.h"

enum {
    /* A reader holds a whole command in memory before it runs it. */
    EXTENDED_BYTES_MAX = 64 << 10,
    COUNT_AT = 1,
    CRLF_LEN = 2,
};

void translation_close(struct translation *translation)
{
    if (translation->last.name == NULL)
        return;
    translation->last.name = NULL;
    struct buffer *bytes = &translation->out.bytes;
    size_t count_at = translation->last.at + COUNT_AT;
    size_t count = translation->last.word_count;
    bytes->data[count_at] = (char)('0' + count % 10);
    char room[NUMBER_TEXT_MAX];
    if (count >= 10)
        buffer_insert(bytes, count_at, number_format_unsigned(room, count / 10));
}

void translation_begin(struct translation *translation, const char *name)
{
    translation_close(translation);
    translation->command_count++;
    translation->last.name = name;
    translation->last.at = translation->out.bytes.len;
    translation->last.word_count = 0;
    buffer_append(&translation->out.bytes, SLICE("*0\r\n"));
    translation_add(translation, slice_of(name));
}

void translation_begin_on(struct translation *translation, const char *name, struct slice key)
{
    translation_begin(translation, name);
    translation_add(translation, key);
    translation->last.key_at = translation->out.bytes.len - CRLF_LEN - key.len;
    translation->last.key_len = key.len;
}

bool translation_is_at(const struct translation *translation, const char *name, struct slice key)
{
    return translation->last.name == name &&
           slice_equal(key, (struct slice){translation->out.bytes.data + translation->last.key_at,
                                           translation->last.key_len});
}

static bool has_room(const struct translation *translation)
{
    return translation->out.bytes.len - translation->last.at < EXTENDED_BYTES_MAX;
}

void translation_extend(struct translation *translation, const char *name)
{
    if (translation->last.name != name || !has_room(translation))
        translation_begin(translation, name);
}

void translation_extend_on(struct translation *translation, const char *name, struct slice key)
{
    if (!translation_is_at(translation, name, key) || !has_room(translation))
        translation_begin_on(translation, name, key);
}

void translation_retract(struct translation *translation)
{
    translation->out.bytes.len = translation->last.at;
    translation->last.name = NULL;
    translation->command_count--;
}

void translation_prepend(struct translation *translation, struct translation *other)
{
    translation_close(translation);
    translation_close(other);
    buffer_insert(&translation->out.bytes, translation->last.at, buffer_slice(&other->out.bytes));
    translation->command_count += other->command_count;
}

void translation_warn(struct translation *translation, const char *text)
{
    struct buffer *warnings = &translation->warnings;
    for (size_t i = 0; i < BUFFER_COUNT(warnings, const char *); i++) {
        if (BUFFER_ITEMS(warnings, const char *)[i] == text)
            return;
    }
    *BUFFER_PUSH(warnings, const char *) = text;
}

void translation_begin_script(struct translation *translation, const char *script, struct slice key)
{
    translation_begin_on(translation, "EVAL", slice_of(script));
    translation_add_integer(translation, 1);
    translation_add(translation, key);
}
