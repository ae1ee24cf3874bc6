/* One sound input for each target, and those that once showed a fault. The target must return. */
#include "node/tests/fuzz/fuzz.h"

#include <glob.h>
#include <stdio.h>

static void replay(const char *pattern, int (*target)(const uint8_t *data, size_t size))
{
    glob_t found;
    assert_int_equal(glob(pattern, 0, NULL, &found), 0);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        FILE *file = fopen(found.gl_pathv[i], "rbe");
        uint8_t data[16384];
        size_t size = fread(data, 1, sizeof data, file);
        assert_true(feof(file));
        fclose(file);
        print_message("%s\n", found.gl_pathv[i]);
        assert_int_equal(target(data, size), 0);
    }
    globfree(&found);
}

#define FINDINGS(name)                                             \
    static void name##_findings(void **state)                      \
    {                                                              \
        (void)state;                                               \
        replay("node/tests/fuzz/inputs/" #name "-*", fuzz_##name); \
    }

FINDINGS(requests)
FINDINGS(frames)
FINDINGS(psync)
FINDINGS(files)
FINDINGS(rdb)
FINDINGS(config)

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(requests_findings), cmocka_unit_test(frames_findings),
        cmocka_unit_test(psync_findings),    cmocka_unit_test(files_findings),
        cmocka_unit_test(rdb_findings),      cmocka_unit_test(config_findings),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
