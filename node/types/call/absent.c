#include "node/types/call/absent.h"

#include "proto/glob.h"

/* Globs, with a space after each. */
#define ARRAYS                                                                                   \
    "arcount ardel ardelrange arget argetrange argrep arinfo arinsert arlastitems arlen armget " \
    "armset arnext arop arring arscan arseek arset "
#define VECTOR_SETS \
    "vadd vcard vdim vemb vgetattr vinfo vismember vlinks vrandmember vrange vrem vsetattr vsim "
#define CLUSTERS "clusterscan sflush trimslots "
#define RETIRED "host: post stralgo "
#define MODULES "_ft.* bf.* cf.* cms.* ft.* json.* search.* tdigest.* timeseries.* topk.* ts.* "

static bool is_listed(const char *globs, struct slice name)
{
    for (const char *end; (end = strchr(globs, ' ')) != NULL; globs = end + 1)
        if (glob_match_any_case((struct slice){globs, (size_t)(end - globs)}, name))
            return true;
    return false;
}

bool command_is_absent(struct slice name)
{
    return is_listed(ARRAYS VECTOR_SETS CLUSTERS RETIRED MODULES, name);
}

bool category_is_absent(struct slice name)
{
    return is_listed("array bloom cms cuckoo json search tdigest timeseries topk ", name);
}
