#include "tools/lab/judge/scripts.h"

#include <openssl/sha.h>
#include <stdio.h>
#include <sys/param.h>

enum {
    SOURCE_BYTES_MAX = 32 << 10
};

const struct known_script *scripts_find(const struct scripts *scripts, struct slice hash)
{
    for (size_t i = 0; i < MIN(scripts->count, SCRIPTS_KEPT); i++)
        if (slice_is(hash, scripts->known[i].hash))
            return &scripts->known[i];
    return NULL;
}

const struct known_script *scripts_add(struct scripts *scripts, const struct catalog *catalog,
                                       struct slice source)
{
    if (source.len > SOURCE_BYTES_MAX)
        return NULL;
    for (size_t i = 0; i < MIN(scripts->count, SCRIPTS_KEPT); i++)
        if (slice_equal(source, buffer_slice(&scripts->known[i].source)))
            return &scripts->known[i];
    struct known_script *script = &scripts->known[scripts->count++ % SCRIPTS_KEPT];
    unsigned char digest[SHA_DIGEST_LENGTH];
    SHA1((const unsigned char *)source.data, source.len, digest);
    for (size_t i = 0; i < sizeof digest; i++)
        snprintf(script->hash + 2 * i, 3, "%02x", digest[i]);
    script->source.len = 0;
    buffer_append(&script->source, source);
    script->traits = traits_of_script(catalog, source);
    return script;
}

void scripts_add_library(struct scripts *scripts, struct script_traits traits)
{
    scripts->libraries.is_plain =
        traits.is_plain && (!scripts->has_libraries || scripts->libraries.is_plain);
    scripts->libraries.flags |= traits.flags;
    scripts->has_libraries = true;
}

void scripts_free(struct scripts *scripts)
{
    for (size_t i = 0; i < SCRIPTS_KEPT; i++)
        buffer_free(&scripts->known[i].source);
}
