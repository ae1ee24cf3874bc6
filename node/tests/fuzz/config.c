/* A text as a configuration file, which must mean the same once rewritten, and as an ACL file. */
#include "node/admin/settings/acl_file.h"
#include "node/config/text_file.h"
#include "node/tests/fuzz/fuzz.h"
#include "proto/memory.h"

#include <stdlib.h>
#include <unistd.h>

static void append_setting(void *settings, struct slice name, struct slice value)
{
    buffer_append(settings, name);
    buffer_append(settings, value);
}

/* False if the file does not load. */
static bool load_and_rewrite(char *path, struct buffer *settings)
{
    struct config config;
    struct buffer error = {0};
    config_init(&config);
    bool is_loaded = config_load_arguments(&config, 1, &path, &error);
    assert(is_loaded || error.len > 0);
    if (is_loaded) {
        config_get(&config, &SLICE("*"), 1, append_setting, settings);
        bool is_rewritten = config_rewrite(&config, &error);
        assert(is_rewritten);
    }
    config_free(&config);
    buffer_free(&error);
    return is_loaded;
}

static void try_as_config(char *path)
{
    struct buffer before = {0};
    struct buffer after = {0};
    if (load_and_rewrite(path, &before)) {
        bool loads_again = load_and_rewrite(path, &after);
        assert(loads_again && slice_equal(buffer_slice(&before), buffer_slice(&after)));
    }
    buffer_free(&before);
    buffer_free(&after);
}

static void try_as_acl_file(const char *path)
{
    struct subject subject;
    subject_open(&subject);
    struct fixture *fixture = subject.fixture;
    free(fixture->config.aclfile);
    fixture->config.aclfile = memory_copy_text(slice_of(path));
    if (acl_file_load(fixture->engine->acl, &fixture->text)) {
        bool loads_again = acl_file_save(fixture->engine->acl, &fixture->text) &&
                           acl_file_load(fixture->engine->acl, &fixture->text);
        assert(loads_again);
        fixture_run(fixture, &fixture->client, "ACL DRYRUN a SET key value GET");
    }
    subject_close(&subject);
}

int fuzz_config(const uint8_t *data, size_t size)
{
    struct slice text = {(const char *)data, size};
    /* It would read the files of this machine. */
    for (size_t i = 0; i + strlen("include") <= size; i++) {
        if (slice_is((struct slice){text.data + i, strlen("include")}, "include"))
            return 0;
    }
    char path[] = "/dev/shm/lapse-fuzz-XXXXXX";
    close(mkstemp(path));
    bool is_written = text_file_replace(path, text);
    assert(is_written);
    if (memmem(text.data, text.len, "user", strlen("user")) != NULL) {
        try_as_acl_file(path);
        text_file_replace(path, text);
    }
    try_as_config(path);
    unlink(path);
    return 0;
}
