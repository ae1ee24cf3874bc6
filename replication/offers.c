/* Which replica a restarted node may recover from. Only what the histories prove counts, and
 * offsets of different histories are never compared. */
#include "replication/internal.h"

struct offer offer_of(const struct hello *hello)
{
    return hello->offer.history.count > 0 ? hello->offer
                                          : (struct offer){hello->history, hello->offset};
}

static bool has_writes_of(const struct offer *offer, const struct offer *other)
{
    return history_has_write(&offer->history, offer->offset, other->history.written);
}

/* More client writes, or the same ones and more of the same stream, which saves a full sync. */
static bool is_beyond(const struct offer *offer, const struct offer *other)
{
    if (!has_writes_of(offer, other))
        return false;
    struct position position = history_position(&other->history, other->offset);
    return !has_writes_of(other, offer) ||
           (history_has_writes(&offer->history) && offer->offset > other->offset &&
            history_judge(&offer->history, position) == HISTORY_HOLDS);
}

/* The middle of a chain passes on only what came by way of it, and so from its own primary. */
static bool came_from_above(const struct link *link)
{
    struct hello passed_on;
    struct lineage sources = link->hello.sources;
    sources.count -= sources.count > 0;
    replica_describe_sources(link->replication, &sources, &passed_on);
    return !link->hello.followed_elsewhere && passed_on.returning;
}

bool offer_is_ahead(const struct link *link)
{
    const struct replication *replication = link->replication;
    const struct hello *hello = &link->hello;
    if (!hello->returning || hello->followed_id == replication->node_id || link->donating)
        return false;
    if (replication->replica ? !came_from_above(link)
                             : !replication->recovery.open || !replication->settings.recover)
        return false;
    struct offer own = {replication->history, replication->log.end};
    struct offer offer = offer_of(hello);
    if (!history_has_writes(&own.history) && hello->followed_elsewhere)
        return false;
    /* Data that was dropped for a copy which then failed is as good as it was. */
    return replication->is_partial ? has_writes_of(&offer, &own) : is_beyond(&offer, &own);
}

static bool was_followed_later(const struct link *link, const struct link *other)
{
    if (link->hello.followed_elsewhere != other->hello.followed_elsewhere)
        return other->hello.followed_elsewhere;
    return link->created_at_us - link->hello.followed_ago_us >
           other->created_at_us - other->hello.followed_ago_us;
}

/* Among those beyond `base`, if there is one, the history that was followed most recently. */
static struct link *choose_latest(const struct replication *replication, const struct link *base)
{
    struct offer base_offer = base != NULL ? offer_of(&base->hello) : (struct offer){0};
    struct link *best = NULL;
    struct link *link;
    TAILQ_FOREACH (link, &replication->links, in_replication) {
        if (link->state != LINK_HELD || !offer_is_ahead(link))
            continue;
        struct offer offer = offer_of(&link->hello);
        if ((base == NULL || is_beyond(&offer, &base_offer)) &&
            (best == NULL || was_followed_later(link, best)))
            best = link;
    }
    return best;
}

struct link *offer_choose(const struct replication *replication)
{
    struct link *best = choose_latest(replication, NULL);
    const struct link *bound;
    /* Each round goes further, so it takes no more rounds than there are links. */
    TAILQ_FOREACH (bound, &replication->links, in_replication) {
        struct link *further = best != NULL ? choose_latest(replication, best) : NULL;
        if (further == NULL)
            break;
        best = further;
    }
    return best;
}
