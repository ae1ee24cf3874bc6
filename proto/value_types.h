/* The types of value: constant, and folder in node/types/. Their numbers are on wires and disks:
 * add at the end only. */
#pragma once

#define VALUE_TYPES(X) \
    X(STRING, string)  \
    X(LIST, list)      \
    X(SET, set)        \
    X(ZSET, zset)      \
    X(HASH, hash)      \
    X(STREAM, stream)

enum value_type {
#define X(constant, folder) TYPE_##constant,
    VALUE_TYPES(X)
#undef X
    TYPE_COUNT,
    TYPE_PLAIN = 0, /* of a value that a CHANGE_SET states */
};
