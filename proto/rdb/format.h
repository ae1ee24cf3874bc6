/* The numbers and records of RDB, the format of Redis's snapshots and DUMP payloads. */
#pragma once

#include "proto/buffer.h"
#include "proto/change.h"

/* The first version that has each thing. A reader takes no version above its own, so lapse writes
 * the lowest that will do. */
enum rdb_version {
    RDB_VERSION_CHECKSUM = 5,
    RDB_VERSION_PLAIN = 9,        /* Redis 5 */
    RDB_VERSION_FUNCTIONS = 10,   /* Redis 7.0; also a stream's counters */
    RDB_VERSION_LISTPACKS = 10,   /* for hashes, lists and sorted sets */
    RDB_VERSION_ACTIVE_TIME = 11, /* Redis 7.2 */
    RDB_VERSION_FIELD_TTLS = 12,  /* Redis 7.4 */
    RDB_VERSION_PRODUCERS = 13,   /* Redis 8.6 */
    RDB_VERSION_RELEASED = 14,    /* Redis 8.8 */
    RDB_VERSION_REDIS_MAX = 14,   /* Redis 8.8 */
    RDB_VERSION_VALKEY = 80,      /* Valkey 9, whose codes part from Redis's at 22 */
};

enum rdb_code {
    RDB_STRING = 0,
    RDB_LIST = 1,
    RDB_SET = 2,
    RDB_ZSET_TEXT = 3,
    RDB_HASH = 4,
    RDB_ZSET = 5,
    RDB_MODULE_OLD = 6,
    RDB_MODULE = 7,
    RDB_HASH_ZIPMAP = 9,
    RDB_LIST_ZIPLIST = 10,
    RDB_SET_INTSET = 11,
    RDB_ZSET_ZIPLIST = 12,
    RDB_HASH_ZIPLIST = 13,
    RDB_LIST_ZIPLISTS = 14,
    RDB_STREAM = 15,
    RDB_HASH_LISTPACK = 16,
    RDB_ZSET_LISTPACK = 17,
    RDB_LIST_LISTPACKS = 18,
    RDB_STREAM_COUNTERS = 19,
    RDB_SET_LISTPACK = 20,
    RDB_STREAM_ACTIVE_TIME = 21,
    RDB_HASH_TIMED_EARLY = 22,
    RDB_VALKEY_HASH_TIMED = 22,
    RDB_HASH_TIMED_LISTPACK_EARLY = 23,
    RDB_HASH_TIMED = 24,
    RDB_HASH_TIMED_LISTPACK = 25,
    RDB_STREAM_PRODUCERS = 26,
    RDB_STREAM_RELEASED = 27,
    RDB_ARRAY = 28,

    RDB_KEY_METADATA = 243,
    RDB_VALKEY_SLOT_IMPORT = 243,
    RDB_SLOT_SIZES = 244,
    RDB_FUNCTION = 245,
    RDB_FUNCTION_EARLY = 246,
    RDB_MODULE_STATE = 247,
    RDB_IDLE = 248,
    RDB_FREQUENCY = 249,
    RDB_NOTE = 250,
    RDB_DATABASE_SIZES = 251,
    RDB_DEADLINE_MS = 252,
    RDB_DEADLINE_SECONDS = 253,
    RDB_DATABASE = 254,
    RDB_END = 255,
};

/* What comes next in a module's data. */
enum rdb_module_part {
    RDB_MODULE_END,
    RDB_MODULE_SIGNED,
    RDB_MODULE_UNSIGNED,
    RDB_MODULE_FLOAT,
    RDB_MODULE_DOUBLE,
    RDB_MODULE_STRING,
};

/* The first byte of a length or a string. */
enum rdb_prefix {
    RDB_LENGTH_14 = 0x40,
    RDB_LENGTH_32 = 0x80,
    RDB_LENGTH_64 = 0x81,
    RDB_INTEGER_8 = 0xc0,
    RDB_INTEGER_16 = 0xc1,
    RDB_INTEGER_32 = 0xc2,
    RDB_COMPRESSED = 0xc3,
};

static inline bool rdb_version_is_known(unsigned version)
{
    return version <= RDB_VERSION_REDIS_MAX || version == RDB_VERSION_VALKEY;
}

/* Whether a peer whose own version is `version_max` loads the other. */
static inline bool rdb_version_is_read_by(enum rdb_version version, enum rdb_version version_max)
{
    if (version_max == RDB_VERSION_VALKEY)
        return version <= RDB_VERSION_ACTIVE_TIME || version == RDB_VERSION_VALKEY;
    return version <= version_max;
}

/* Goes on from the checksum of what came before, which is 0 at the start. */
uint64_t rdb_checksum(uint64_t before, struct slice bytes);
