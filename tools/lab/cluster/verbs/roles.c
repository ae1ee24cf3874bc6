#include "tools/common/text.h"
#include "tools/lab/cluster/catch_up.h"
#include "tools/lab/cluster/shards.h"
#include "tools/lab/cluster/supervisor.h"
#include "tools/lab/cluster/verbs/verb.h"

static bool run_failover(const struct request *request)
{
    struct lab *lab = request->lab;
    return (lab->options.etcd ? shards_switch_over(lab, request->node, request->failure)
                              : supervisor_fail_over(lab, request->node, request->failure)) &&
           catch_up_await(lab, NULL, request->failure);
}

static bool run_sync(const struct request *request)
{
    return catch_up_await(request->lab, request->node, request->failure);
}

static bool parse_move(struct order *order, const char *const *words, size_t count,
                       struct failure *failure)
{
    int64_t *slots = order->numbers;
    if (!text_to_integer(words[1], &slots[0]) || !text_to_integer(words[2], &slots[1]) ||
        slots[0] < 0 || slots[0] > slots[1] || slots[1] >= SLOT_COUNT)
        return FAIL(failure, "slots run from 0 to %d, the lower first, not from '%s' to '%s'",
                    SLOT_COUNT - 1, words[1], words[2]);
    order->numbers[2] = count > 3;
    if (count > 3 && strcasecmp(words[3], "background") != 0)
        return FAIL(failure, "only `background` can follow the slots, not '%s'", words[3]);
    return verb_parse_word(order, words, count, failure);
}

static bool run_move(const struct request *request)
{
    struct lab *lab = request->lab;
    const struct order *order = request->order;
    if (lab->options.shards == 0)
        return FAIL(request->failure, "this lab has no shards: start it with --shards");
    size_t shard = shard_named(order->word);
    if (shard >= lab->shard_count)
        return FAIL(request->failure, "unknown shard '%s': this lab has a to %s", order->word,
                    shard_name(lab->shard_count - 1));
    struct slot_range range = {(unsigned)order->numbers[0], (unsigned)order->numbers[1]};
    return shards_move(lab, shard, range, order->numbers[2] != 0, request->failure);
}

const struct verb role_verbs[] = {
    {"failover", "[NODE]", 0, 1, TAKES_NODE, NULL, run_failover, "change the primary"},
    {"move", "SHARD FIRST LAST", 3, 4, 0, parse_move, run_move,
     "move those slots there; a last word `background` only starts it"},
    {"sync", "[NODE]", 0, 1, TAKES_NODE, NULL, run_sync, "wait until replicas have caught up"},
    {0},
};
