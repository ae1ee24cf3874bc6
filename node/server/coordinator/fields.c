#include "node/server/coordinator/fields.h"

#include "proto/number.h"

#include <openssl/evp.h>

json_t *field_from_bytes(struct slice bytes)
{
    struct buffer text = {0};
    int len = EVP_EncodeBlock((unsigned char *)buffer_reserve(&text, bytes.len / 3 * 4 + 5),
                              (const unsigned char *)bytes.data, (int)bytes.len);
    json_t *field = json_stringn_nocheck(text.data, (size_t)len);
    buffer_free(&text);
    return field;
}

json_t *field_from_number(int64_t number)
{
    char room[NUMBER_TEXT_MAX];
    struct slice text = number_format_integer(room, number);
    return json_stringn_nocheck(text.data, text.len);
}

static json_t *join(const char *prefix, struct slice name, const char *suffix)
{
    struct buffer key = {0};
    buffer_printf(&key, "%s/", prefix);
    buffer_append(&key, name);
    buffer_append(&key, slice_of(suffix));
    json_t *field = field_from_bytes(buffer_slice(&key));
    buffer_free(&key);
    return field;
}

json_t *field_from_key(const char *prefix, struct slice name)
{
    return join(prefix, name, "");
}

/* The digit is the byte after the slash. */
json_t *fields_of_folder(const char *prefix, struct slice folder)
{
    return json_pack("{soso}", "key", join(prefix, folder, "/"), "range_end",
                     join(prefix, folder, "0"));
}

static struct slice text_of(const json_t *object, const char *name)
{
    const json_t *field = json_object_get(object, name);
    return (struct slice){json_string_value(field), json_string_length(field)};
}

uint64_t field_number(const json_t *object, const char *name)
{
    uint64_t number;
    return number_parse_unsigned(text_of(object, name), &number) ? number : 0;
}

void field_append_bytes(const json_t *object, const char *name, struct buffer *bytes)
{
    struct slice text = text_of(object, name);
    if (text.len < 4)
        return;
    int len = EVP_DecodeBlock((unsigned char *)buffer_reserve(bytes, text.len),
                              (const unsigned char *)text.data, (int)text.len);
    /* It counts the padding too. */
    if (len > 0)
        bytes->len +=
            (size_t)len - (text.data[text.len - 1] == '=') - (text.data[text.len - 2] == '=');
}
