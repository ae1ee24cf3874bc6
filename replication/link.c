#include "replication/internal.h"

#include "proto/memory.h"
#include "replication/foreign_replica.h"
#include "replication/forwarding_link.h"
#include "replication/relay.h"

#include <assert.h>
#include <ctype.h>
#include <xxhash.h>

enum {
    KEPT_INPUT_BYTES = 4 << 20,
    /* Only the stream from a primary has reason to carry more in one unit. */
    SMALL_UNIT_BYTES_MAX = 1 << 20,
};

void address_set(struct address *address, struct slice host, int port)
{
    assert(host.len <= FRAME_HOST_MAX);
    *slice_copy_to(address->host, host) = '\0';
    address->port = port;
}

bool address_equal(const struct address *a, const struct address *b)
{
    return a->port == b->port && strcasecmp(a->host, b->host) == 0;
}

uint64_t address_hash(const struct address *address)
{
    char host[FRAME_HOST_MAX];
    size_t len = strlen(address->host);
    for (size_t i = 0; i < len; i++)
        host[i] = (char)tolower((unsigned char)address->host[i]);
    return XXH3_64bits_withSeed(host, len, (uint64_t)address->port) | 1;
}

struct link *link_create(struct replication *replication, enum link_state state,
                         const struct address *address)
{
    struct link *link = memory_zeroed(1, sizeof(*link));
    link->replication = replication;
    link->state = state;
    link->address = *address;
    link->reader.database_count = replication->settings.database_count;
    link->created_at_us = link->heard_at_us = monotonic_us(replication);
    link->over_soft_limit_at_us = NEVER;
    TAILQ_INSERT_TAIL(&replication->links, link, in_replication);
    return link;
}

static bool leads_upstream(const struct link *link)
{
    return link->state <= LINK_PROBING && link->owner == NULL;
}

void link_send(struct link *link, const struct frame *frame)
{
    if (!link->is_foreign)
        feed_insert_frame(&link->output, frame);
}

void link_sent(struct link *link, size_t count)
{
    feed_consume(&link->output, count);
    /* The next chunk is made only when the last has left, and a refusal ends the link. */
    if (feed_own_bytes(&link->output) == 0 &&
        (link->state == LINK_COPYING || link->state == LINK_REFUSED))
        link->replication->wake_at_us = monotonic_us(link->replication);
}

static void end_link(struct link *link, const char *reason)
{
    struct replication *replication = link->replication;
    if (leads_upstream(link))
        replica_link_lost(link, reason);
    else if (reason != NULL && (link_is_replica(link) || link->state == LINK_HELD))
        replication_log(replication, false, "Link to %s %s:%d closed: %s",
                        link->donating ? "recovering primary" : "replica",
                        ADDRESS_FORMAT(link->address), reason);
    else if (reason != NULL && link->state == LINK_FORWARDING && link->owner->purpose == NULL)
        replication_log(replication, false, "Link for forwarded commands with %s:%d closed: %s",
                        ADDRESS_FORMAT(link->address), reason);
    if (link->copy != NULL)
        replication->host->copy_close(link->copy);
    link->copy = NULL;
    if (link->foreign_replica != NULL)
        link->foreign_replica->lost(link->foreign_replica);
    link->foreign_replica = NULL;
    link->state = LINK_DROPPED;
    feed_close(&link->output);
    /* Whatever depended on the link gets its turn at once. */
    replication->wake_at_us = monotonic_us(replication);
}

void link_close(struct link *link)
{
    if (link->state != LINK_DROPPED)
        end_link(link, NULL);
}

void link_drop(struct link *link, const char *format, ...)
{
    if (link->state == LINK_DROPPED)
        return;
    struct buffer reason = {0};
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(&reason, format, arguments);
    va_end(arguments);
    end_link(link, reason.data);
    buffer_free(&reason);
}

void link_release(struct link *link)
{
    link_close(link);
    if (link->owner != NULL)
        link->owner->released(link->owner);
    TAILQ_REMOVE(&link->replication->links, link, in_replication);
    buffer_free(&link->input);
    buffer_free(&link->open_questions);
    unit_reader_free(&link->reader);
    free(link);
}

bool link_wants_input(const struct link *link)
{
    const struct replication *replication = link->replication;
    if (link_carries_stream(link))
        return !replication->paused && !incoming_waits_for_disk(&replication->incoming);
    return link->state != LINK_DROPPED;
}

static void reject_unit(struct link *link)
{
    struct buffer reason = {0};
    buffer_printf(&reason, "it sent %s", link->reader.problem);
    /* What arrived undamaged would only come again, perhaps after another full sync. */
    if (link_carries_stream(link) && link->reader.decoder.problem == NULL)
        replica_back_off(link, reason.data);
    else
        link_drop(link, "%s", reason.data);
    buffer_free(&reason);
}

/* Returns how many bytes it took. */
static size_t receive_unit(struct link *link, struct slice bytes)
{
    if (link->foreign_replica != NULL)
        return link->foreign_replica->read(link->foreign_replica, bytes);
    if (link->is_foreign)
        return link->replication->foreign->read(link->replication->foreign, link, bytes);
    struct unit unit;
    enum frame_status status = unit_read(&link->reader, bytes, &unit);
    if (status == FRAME_BAD)
        reject_unit(link);
    else if (!link_carries_stream(link) && link->owner == NULL &&
             link->reader.wanted_bytes > SMALL_UNIT_BYTES_MAX)
        link_drop(link, "it sent a frame that is too long");
    if (status != FRAME_OK || link->state == LINK_DROPPED)
        return 0;
    if (link->owner != NULL) {
        if (unit.frame.type != FRAME_FORWARDED ||
            !link->owner->receive(link->owner, &unit.frame.forwarded))
            link_drop(link, "it sent a malformed frame");
    } else if (!(leads_upstream(link) ? replica_receive(link, &unit)
                                      : primary_receive(link, &unit))) {
        link_drop(link, "it sent a frame that is out of place");
    }
    return unit.bytes.len;
}

void link_receive(struct link *link)
{
    link->heard_at_us = monotonic_us(link->replication);
    struct slice rest = buffer_slice(&link->input);
    size_t taken = 1;
    while (taken > 0 && rest.len > 0 && link_wants_input(link)) {
        taken = link->state == LINK_GREETING ? greeting_read(link, rest) : receive_unit(link, rest);
        rest = slice_after(rest, taken);
    }
    bool progressed = rest.len < link->input.len;
    buffer_drop_front(&link->input, link->input.len - rest.len);
    if (progressed && link->input.capacity > KEPT_INPUT_BYTES && rest.len < KEPT_INPUT_BYTES / 2) {
        struct buffer smaller = {0};
        buffer_append(&smaller, buffer_slice(&link->input));
        buffer_free(&link->input);
        link->input = smaller;
    }
}

void link_tick(struct link *link)
{
    struct replication *replication = link->replication;
    if (link->state == LINK_DROPPED)
        return;
    if (!link_wants_input(link)) {
        link->heard_at_us = monotonic_us(replication);
        link->deferred = true;
    } else if (link->deferred) {
        link->deferred = false;
        link_receive(link);
    }
    if (link->foreign_replica != NULL)
        link->foreign_replica->is_ack_wanted |= replication->acks_wanted;
    else if (replication_is_due(replication, link->heard_at_us + replication->settings.timeout_us))
        link_drop(link, "nothing was heard within repl-timeout");
    else if (leads_upstream(link))
        replica_tick_link(link);
    else if (link->owner == NULL)
        primary_tick_link(link);
}
