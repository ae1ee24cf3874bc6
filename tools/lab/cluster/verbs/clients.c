#include "tools/common/duration.h"
#include "tools/common/text.h"
#include "tools/lab/cluster/probe.h"
#include "tools/lab/cluster/verbs/verb.h"

#include <inttypes.h>
#include <stdlib.h>

#define RATE_MAX 1e12

typedef void change_fn(struct client_faults *faults, const struct order *order);

static void note(const struct request *request, const char *what, const char *detail)
{
    const char *client = request->order->client;
    lab_note(request->lab, "clients %s %s%s%s", *client != '\0' ? "named" : "of",
             *client != '\0' ? client : request->whom, what, detail);
}

static bool apply(const struct request *request, change_fn *change, const char *what,
                  const char *detail)
{
    const struct order *order = request->order;
    if (order->client[0] != '\0') {
        struct client_faults *faults = front_faults_of(&request->lab->front, order->client);
        if (faults == NULL)
            return FAIL(request->failure, "at most %d client names can have faults at a time",
                        FAULTY_NAMES_MAX);
        change(faults, order);
    }
    for (EACH_NODE(node, request->lab))
        if (request_names(request, node))
            change(&node->front.faults, order);
    verb_review_faults(request->lab);
    note(request, what, detail);
    return true;
}

static void learn(void *front, const redisReply *rows)
{
    commands_learn(((struct front *)front)->commands = json_object(), rows);
}

static bool know_commands(const struct request *request)
{
    struct front *front = &request->lab->front;
    for (EACH_NODE(node, request->lab))
        if (front->commands == NULL)
            probe_query(node, learn, front, request->failure, "COMMAND");
    return front->commands != NULL ||
           FAIL(request->failure, "no node says which commands write: %s", request->failure->text);
}

static void set_delay(struct client_faults *faults, const struct order *order)
{
    faults->delay_ms = order->numbers[0];
}

static bool run_delay(const struct request *request)
{
    return apply(request, set_delay, " get their replies late by ",
                 duration_format(request->order->numbers[0]).text);
}

static bool parse_rate(struct order *order, const char *const *words, size_t count,
                       struct failure *failure)
{
    static const char *const units[] = {"b/s", "kb/s", "mb/s"};
    char *unit;
    double number = strtod(words[0], &unit);
    for (size_t i = 0; i < COUNT_OF(units); i++) {
        double rate = number * (1 << 10 * i);
        if (strcasecmp(unit, units[i]) == 0 && rate >= 1 && rate <= RATE_MAX) {
            order->numbers[0] = (int64_t)rate;
            return verb_parse_word(order, words, count, failure);
        }
    }
    return FAIL(failure, "bad rate '%s': write bytes a second, such as 500b/s, 64kb/s or 1mb/s",
                words[0]);
}

static void set_rate(struct client_faults *faults, const struct order *order)
{
    faults->bytes_per_second = order->numbers[0];
}

static bool run_throttle(const struct request *request)
{
    return apply(request, set_rate, " are throttled to ", request->order->word);
}

static void set_stalled(struct client_faults *faults, const struct order *order)
{
    (void)order;
    faults->stalled = true;
}

static bool run_stall(const struct request *request)
{
    return apply(request, set_stalled, " stall silently", "");
}

static bool run_reset(const struct request *request)
{
    struct front *front = &request->lab->front;
    const char *client = request->order->client;
    size_t count = *client != '\0' ? front_reset(front, NULL, client) : 0;
    for (EACH_NODE(node, request->lab))
        if (request_names(request, node))
            count += front_reset(front, &node->front, NULL);
    char detail[48];
    snprintf(detail, sizeof detail, "%zu connection%s", count, count == 1 ? "" : "s");
    note(request, " were reset: ", detail);
    return true;
}

static bool parse_count(struct order *order, const char *const *words, size_t count,
                        struct failure *failure)
{
    (void)count;
    return (text_to_integer(words[0], &order->numbers[0]) && order->numbers[0] > 0) ||
           FAIL(failure, "a count is a number above 0, not '%s'", words[0]);
}

static void set_losses(struct client_faults *faults, const struct order *order)
{
    faults->replies_to_lose = order->numbers[0] > 0 ? order->numbers[0] : 1;
}

static bool run_lose_reply(const struct request *request)
{
    char detail[48] = "write";
    if (request->order->numbers[0] > 1)
        snprintf(detail, sizeof detail, "%" PRId64 " writes", request->order->numbers[0]);
    return know_commands(request) &&
           apply(request, set_losses, " will get no reply to their next ", detail);
}

static bool parse_error(struct order *order, const char *const *words, size_t count,
                        struct failure *failure)
{
    if (!verb_parse_word(order, words, count, failure))
        return false;
    struct rejection rejection = rejection_of(order->word);
    return (strpbrk(order->word, "\r\n") == NULL && rejection.text[0] != ' ' &&
            strchr(rejection.text, ' ') != NULL) ||
           FAIL(failure,
                "unknown error '%s': write LOADING, READONLY, OOM, BUSY, MASTERDOWN, NOREPLICAS, "
                "MISCONF or CLUSTERDOWN, or a code and a message in quotes, on one line",
                order->word);
}

static void set_rejection(struct client_faults *faults, const struct order *order)
{
    faults->rejection = rejection_of(order->word);
}

static bool run_reject(const struct request *request)
{
    return know_commands(request) &&
           apply(request, set_rejection, " get the error ", request->order->word);
}

#define ON_CLIENTS (TAKES_NODE | TAKES_CLIENT | TAKES_GROUP)

const struct verb client_verbs[] = {
    {"delay", "CLIENTS 200ms", 2, 2, ON_CLIENTS, verb_parse_length, run_delay,
     "delay the replies to clients"},
    {"throttle", "CLIENTS 64kb/s", 2, 2, ON_CLIENTS, parse_rate, run_throttle,
     "limit each connection's bandwidth"},
    {"stall", "CLIENTS", 1, 1, ON_CLIENTS, NULL, run_stall, "pass nothing, and tell nobody"},
    {"reset", "CLIENTS", 1, 1, ON_CLIENTS, NULL, run_reset, "reset their connections, once"},
    {"lose-reply", "CLIENTS [COUNT]", 1, 2, ON_CLIENTS, parse_count, run_lose_reply,
     "apply their next write, and close in place of its reply"},
    {"reject", "CLIENTS ERROR", 2, 2, ON_CLIENTS, parse_error, run_reject,
     "answer with LOADING, READONLY, OOM, BUSY or another error"},
    {0},
};
