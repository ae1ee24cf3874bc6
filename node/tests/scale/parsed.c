/* All nodes are sent the same texts, and none changes what it has parsed. So each is parsed once,
 * or that would be most of a run. The linker puts this before Jansson's function. */
#include <jansson.h>
#include <xxhash.h>

enum {
    KEPT_COUNT = 1 << 15
};

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker's names. */
json_t *__real_json_loadb(const char *text, size_t len, size_t flags, json_error_t *error);
json_t *__wrap_json_loadb(const char *text, size_t len, size_t flags, json_error_t *error);

json_t *__wrap_json_loadb(const char *text, size_t len, size_t flags, json_error_t *error)
{
    static struct {
        XXH64_hash_t hash;
        json_t *json;
    } kept[KEPT_COUNT];
    XXH64_hash_t hash = XXH3_64bits_withSeed(text, len, flags);
    size_t place = hash % KEPT_COUNT;
    if (kept[place].json == NULL || kept[place].hash != hash) {
        json_decref(kept[place].json);
        kept[place].hash = hash;
        kept[place].json = __real_json_loadb(text, len, flags, error);
    }
    return json_incref(kept[place].json);
}
/* NOLINTEND(bugprone-reserved-identifier) */
