/* The kernel repeats an unanswered SYN ever more rarely, and a restarted primary waits only briefly
 * for its replicas. So each round starts a fresh attempt, beside the older ones, which may just be
 * slow. The first to get through wins. */
#include "node/server/peers/dial.h"

#include "node/server/sockets/dns.h"
#include "node/server/sockets/tls.h"
#include "proto/memory.h"

#include <errno.h>

#define ROUND_SECONDS 0.1

enum {
    /* The attempt in slot n is replaced after 2^(n+1) rounds, so a few slots suit any delay. */
    ATTEMPTS_MAX = 10,
    LOOKUPS_MAX = 4,
};

struct attempt {
    struct dial *dial;
    struct channel channel;
    ev_io ready;
    unsigned round;
    unsigned first_address; /* each attempt in a slot starts with another */
    unsigned tried_count;
};

struct lookup_slot {
    struct dial *dial;
    struct dns_lookup *lookup; /* or NULL */
};

struct dial {
    struct server *server;
    struct ev_loop *loop;
    dial_fn *done;
    void *context;
    char *host;
    int port;
    double timeout_seconds;
    bool is_numeric;
    struct addrinfo *addresses; /* from the latest lookup, or NULL */
    unsigned address_count;
    unsigned round;
    const char *problem; /* once it has failed */
    ev_timer timer;
    struct attempt attempts[ATTEMPTS_MAX];
    struct lookup_slot lookups[LOOKUPS_MAX];
};

/* Ending */

static void end_attempt(struct attempt *attempt)
{
    ev_io_stop(attempt->dial->loop, &attempt->ready);
    channel_close(&attempt->channel);
}

static void stop(struct dial *dial)
{
    ev_timer_stop(dial->loop, &dial->timer);
    for (size_t i = 0; i < ATTEMPTS_MAX; i++)
        end_attempt(&dial->attempts[i]);
    for (size_t i = 0; i < LOOKUPS_MAX; i++) {
        if (dial->lookups[i].lookup != NULL)
            dns_lookup_cancel(dial->lookups[i].lookup);
        dial->lookups[i].lookup = NULL;
    }
}

void dial_cancel(struct dial *dial)
{
    stop(dial);
    if (dial->addresses != NULL)
        freeaddrinfo(dial->addresses);
    free(dial->host);
    free(dial);
}

static void finish(struct dial *dial, struct channel channel, const char *problem)
{
    dial_fn *done = dial->done;
    void *context = dial->context;
    dial_cancel(dial);
    done(context, channel, problem);
}

/* Callers try again at once, so a lookup or a handshake that has failed is followed by a pause. */
static void fail(struct dial *dial, const char *problem, double pause_seconds)
{
    stop(dial);
    dial->problem = problem;
    ev_timer_set(&dial->timer, pause_seconds, 0);
    ev_timer_start(dial->loop, &dial->timer);
}

/* Attempts */

static bool has_handshake_before(const struct dial *dial, unsigned round)
{
    for (size_t i = 0; i < ATTEMPTS_MAX; i++) {
        if (dial->attempts[i].channel.tls != NULL && dial->attempts[i].round < round)
            return true;
    }
    return false;
}

static void on_connect_outcome(struct ev_loop *loop, ev_io *watcher, int events);

static bool connect_to_next_address(struct attempt *attempt)
{
    struct dial *dial = attempt->dial;
    const struct addrinfo *address = dial->addresses;
    for (unsigned i = (attempt->first_address + attempt->tried_count++) % dial->address_count;
         i > 0; i--)
        address = address->ai_next;
    if (!channel_connect(&attempt->channel, address->ai_addr, address->ai_addrlen))
        return false;
    ev_io_init(&attempt->ready, on_connect_outcome, attempt->channel.descriptor, EV_WRITE);
    ev_io_start(dial->loop, &attempt->ready);
    return true;
}

/* The problem is that of the last address, if it has tried one. */
static void go_on(struct attempt *attempt, const char *problem)
{
    struct dial *dial = attempt->dial;
    double pause_seconds = attempt->channel.tls != NULL ? ROUND_SECONDS : 0;
    end_attempt(attempt);
    while (attempt->tried_count < dial->address_count) {
        if (connect_to_next_address(attempt))
            return;
        problem = strerror(errno);
        end_attempt(attempt);
    }
    /* A peer that is busy with one handshake may turn the next away. */
    if (!has_handshake_before(dial, attempt->round))
        fail(dial, problem, pause_seconds);
}

static void shake_hands(struct ev_loop *loop, ev_io *watcher, int events)
{
    (void)events;
    struct attempt *attempt = CONTAINER_OF(watcher, struct attempt, ready);
    enum handshake step = channel_handshake(&attempt->channel);
    ev_io_stop(loop, watcher);
    if (step == HANDSHAKE_DONE) {
        struct channel channel = attempt->channel;
        attempt->channel = (struct channel){.descriptor = -1};
        finish(attempt->dial, channel, NULL);
    } else if (step == HANDSHAKE_FAILED) {
        go_on(attempt, attempt->channel.problem);
    } else {
        ev_io_init(watcher, shake_hands, attempt->channel.descriptor,
                   step == HANDSHAKE_WANTS_READ ? EV_READ : EV_WRITE);
        ev_io_start(loop, watcher);
    }
}

static void on_connect_outcome(struct ev_loop *loop, ev_io *watcher, int events)
{
    struct attempt *attempt = CONTAINER_OF(watcher, struct attempt, ready);
    const struct server *server = attempt->dial->server;
    int error = channel_connect_error(&attempt->channel);
    if (error != 0) {
        go_on(attempt, strerror(error));
        return;
    }
    channel_tune(&attempt->channel, server->config->tcp_keepalive_seconds);
    if (server->config->tls_replication)
        tls_connect(server->tls, &attempt->channel, attempt->dial->host);
    shake_hands(loop, watcher, events);
}

/* The first of all gets the slot that lasts longest. */
static void start_attempt(struct dial *dial)
{
    unsigned round = dial->round++;
    struct attempt *attempt = &dial->attempts[__builtin_ctz(round | 1U << (ATTEMPTS_MAX - 1))];
    attempt->first_address = attempt->tried_count > 0 ? attempt->first_address + 1 : round;
    attempt->round = round;
    attempt->tried_count = 0;
    go_on(attempt, NULL);
}

/* Lookups */

static void take_addresses(struct dial *dial, struct addrinfo *addresses)
{
    if (dial->addresses != NULL)
        freeaddrinfo(dial->addresses);
    dial->addresses = addresses;
    for (dial->address_count = 0; addresses != NULL; addresses = addresses->ai_next)
        dial->address_count++;
    if (dial->round > 0)
        return;
    ev_now_update(dial->loop);
    ev_timer_again(dial->loop, &dial->timer);
    start_attempt(dial);
}

static void on_resolved(void *context, struct addrinfo *addresses, const char *problem)
{
    struct lookup_slot *slot = context;
    slot->lookup = NULL;
    if (addresses != NULL)
        take_addresses(slot->dial, addresses);
    else if (slot->dial->addresses == NULL)
        fail(slot->dial, problem, ROUND_SECONDS);
}

/* In every round, since a query can be lost and a host can come back at another address. */
static void start_lookup(struct dial *dial)
{
    for (struct lookup_slot *slot = dial->lookups; slot < dial->lookups + LOOKUPS_MAX; slot++) {
        if (slot->lookup != NULL)
            continue;
        slot->dial = dial;
        slot->lookup = dns_lookup_start(dial->loop, dial->host, dial->port, on_resolved, slot);
        if (slot->lookup == NULL)
            on_resolved(slot, NULL, strerror(errno));
        return;
    }
}

/* Rounds */

static void on_timer(struct ev_loop *loop, ev_timer *watcher, int events)
{
    (void)loop, (void)events;
    struct dial *dial = CONTAINER_OF(watcher, struct dial, timer);
    if (dial->problem == NULL && dial->round * ROUND_SECONDS >= dial->timeout_seconds &&
        !has_handshake_before(dial, dial->round))
        dial->problem = strerror(ETIMEDOUT);
    if (dial->problem != NULL) {
        finish(dial, (struct channel){.descriptor = -1}, dial->problem);
        return;
    }
    if (!dial->is_numeric)
        start_lookup(dial);
    if (dial->addresses != NULL)
        start_attempt(dial);
}

struct dial *dial_start(struct server *server, struct ev_loop *loop, const char *host, int port,
                        double timeout_seconds, dial_fn *done, void *context)
{
    struct addrinfo *addresses = dns_parse_numeric(host, port);
    struct dial *dial = memory_allocate(sizeof *dial);
    *dial = (struct dial){.server = server,
                          .loop = loop,
                          .done = done,
                          .context = context,
                          .host = memory_copy_text(slice_of(host)),
                          .port = port,
                          .timeout_seconds = timeout_seconds,
                          .is_numeric = addresses != NULL};
    for (size_t i = 0; i < ATTEMPTS_MAX; i++)
        dial->attempts[i] = (struct attempt){dial, .channel.descriptor = -1};
    ev_timer_init(&dial->timer, on_timer, ROUND_SECONDS, ROUND_SECONDS);
    /* An attempt that has got through comes first, should a long command have kept both waiting. */
    ev_set_priority(&dial->timer, EV_MINPRI);
    ev_timer_start(loop, &dial->timer);
    if (dial->is_numeric)
        take_addresses(dial, addresses);
    else
        start_lookup(dial);
    return dial;
}
