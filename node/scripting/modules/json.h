/* What the files of `cjson` share. */
#pragma once

#include "node/scripting/vm/vm.h"

/* The field of a metatable that makes its table an array, even when it is empty. */
#define JSON_ARRAY_MARK "__is_cjson_array"

enum json_invalid_numbers {
    JSON_INVALID_REFUSED,
    JSON_INVALID_WRITTEN,
    JSON_INVALID_AS_NULL,
};

/* Of the module, or of one that cjson.new has made. */
struct json_settings {
    int depth_max;
    int precision;
    enum json_invalid_numbers invalid_numbers;
    /* An array is too sparse if its last index is above `safe` and `ratio` times its count. */
    bool is_sparse_converted;
    int sparse_ratio;
    int sparse_safe;
    bool keeps_buffer; /* has no effect */
    bool marks_arrays;
};

/* These replace their one argument with the result. */
void json_encode(lua_State *lua, const struct json_settings *settings);
/* For an override of the library's decode. */
void json_decode(lua_State *lua, const struct json_settings *settings);
