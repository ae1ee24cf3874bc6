#include "node/store/heap/pages.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>

#include <cmocka.h>

static size_t count_mappings(void)
{
    FILE *file = fopen("/proc/self/maps", "r");
    assert_non_null(file);
    size_t count = 0;
    for (int byte; (byte = getc(file)) != EOF;)
        count += byte == '\n';
    fclose(file);
    return count;
}

/* No page is touched, so this takes only address space. */
static void holes_in_a_huge_pool_leave_the_process_mappings_to_spare(void **state)
{
    (void)state;
    enum {
        REGION_ORDER = PAGE_ORDERS - 1,
        REGION_COUNT = 40000,
        MAPPINGS_MAX = 36000,
    };
    static struct page *pages[REGION_COUNT];
    struct page_pool pool = {0};
    size_t earlier_count = count_mappings();
    for (size_t i = 0; i < REGION_COUNT; i++)
        pages[i] = pages_take(&pool, REGION_ORDER);
    for (size_t i = 0; i < REGION_COUNT; i += 2) {
        pages_put_back(&pool, pages[i], REGION_ORDER);
        pages_trim(&pool);
    }
    assert_in_range(count_mappings() - earlier_count, 0, MAPPINGS_MAX);
    pages_free_all(&pool);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(holes_in_a_huge_pool_leave_the_process_mappings_to_spare),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
