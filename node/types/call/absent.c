#include "node/types/call/absent.h"

#include "node/types/call/command.h"

/* Globs, with a space after each. */
#define ARRAYS                                                                                   \
    "arcount ardel ardelrange arget argetrange argrep arinfo arinsert arlastitems arlen armget " \
    "armset arnext arop arring arscan arseek arset "
#define VECTOR_SETS \
    "vadd vcard vdim vemb vgetattr vinfo vismember vlinks vrandmember vrange vrem vsetattr vsim "
#define CLUSTERS "clusterscan sflush trimslots "
#define RETIRED "host: post stralgo "
#define MODULES "_ft.* bf.* cf.* cms.* ft.* json.* search.* tdigest.* timeseries.* topk.* ts.* "

bool command_is_absent(struct slice name)
{
    return command_is_among(name, ARRAYS VECTOR_SETS CLUSTERS RETIRED MODULES);
}

bool category_is_absent(struct slice name)
{
    return command_is_among(name, "array bloom cms cuckoo json search tdigest timeseries topk");
}
