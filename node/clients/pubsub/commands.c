/* Subscribing, publishing, and asking who listens. */
#include "node/clients/pubsub/commands.h"
#include "node/clients/client/output.h"
#include "node/clients/pubsub/pubsub.h"
#include "node/types/call/call.h"
#include "node/types/call/help.h"
#include "proto/glob.h"

static struct pubsub *pubsub_of(const struct call *call)
{
    return call->context;
}

/* A NULL name is for a client that had nothing to leave. */
static void confirm(struct call *call, enum channel_kind kind, const struct slice *name,
                    size_t leaving_count)
{
    const struct interest_list *lists = call->client->channels;
    size_t count = kind == CHANNEL_SHARD
                       ? lists[CHANNEL_SHARD].count
                       : lists[CHANNEL_PLAIN].count + lists[CHANNEL_PATTERN].count;
    reply_push(call->reply, 3);
    reply_text(call->reply, call->command->full_name);
    if (name != NULL)
        reply_bulk(call->reply, *name);
    else
        reply_null(call->reply);
    reply_integer(call->reply, (int64_t)(count - leaving_count));
}

/* The first letter of the command's name tells: psubscribe, ssubscribe, or neither. */
static enum channel_kind kind_of(const struct call *call)
{
    const char *name = call->command->full_name;
    if (name[0] == 'p')
        return CHANNEL_PATTERN;
    return name[0] == 's' && strcmp(name, "subscribe") != 0 ? CHANNEL_SHARD : CHANNEL_PLAIN;
}

static void cmd_subscribe(struct call *call)
{
    enum channel_kind kind = kind_of(call);
    for (size_t i = 1; i < call->argc; i++) {
        interest_add(&pubsub_of(call)->channels[kind], &call->client->channels[kind], call->client,
                     0, call->argv[i]);
        confirm(call, kind, &call->argv[i], 0);
    }
    client_limit_reply(call->client);
}

static void cmd_unsubscribe(struct call *call)
{
    enum channel_kind kind = kind_of(call);
    struct topics *topics = &pubsub_of(call)->channels[kind];
    struct interest_list *own = &call->client->channels[kind];
    /* It may be leaving the subscribers' limit behind, and the reply takes the names' place. */
    call->reply->len_max = 0;
    if (call->argc == 1 && own->count == 0)
        confirm(call, kind, NULL, 0);
    while (call->argc == 1 && own->count > 0) {
        struct interest *oldest = TAILQ_FIRST(&own->items);
        struct slice name = topic_name(oldest->topic);
        confirm(call, kind, &name, 1);
        interest_remove(own, oldest);
    }
    for (size_t i = 1; i < call->argc; i++) {
        struct interest *interest = interest_find(topics, own, 0, call->argv[i]);
        if (interest != NULL)
            interest_remove(own, interest);
        confirm(call, kind, &call->argv[i], 0);
    }
    client_limit_reply(call->client);
}

/* A message goes the way of a change, so that it reaches the replicas in order with the data. */
static void publish(struct call *call, bool is_shard)
{
    struct pubsub *pubsub = pubsub_of(call);
    struct slice tag = !is_shard && call_is_in_cluster(call)
                           ? pubsub->tag_message(pubsub->tag_context)
                           : SLICE("");
    store_emit(call->store, &(struct change){.kind = CHANGE_PUBLISH,
                                             .key = call->argv[1],
                                             .member = tag,
                                             .value = call->argv[2],
                                             .detail = is_shard});
    reply_integer(call->reply, (int64_t)pubsub->last_receiver_count);
}

static void cmd_publish(struct call *call)
{
    publish(call, false);
}

static void cmd_spublish(struct call *call)
{
    publish(call, true);
}

struct channel_listing {
    struct call *call;
    size_t count;
};

static void list_if_matching(void *context, struct topic *topic)
{
    struct channel_listing *listing = context;
    struct call *call = listing->call;
    if (call->argc == 2 || glob_match(call->argv[2], topic_name(topic))) {
        reply_bulk(call->reply, topic_name(topic));
        listing->count++;
    }
}

static const struct topics *topics_asked_for(const struct call *call)
{
    return &pubsub_of(call)
                ->channels[call->command->row->name[0] == 's' ? CHANNEL_SHARD : CHANNEL_PLAIN];
}

static void cmd_channels(struct call *call)
{
    if (!call_takes_at_most(call, 3))
        return;
    size_t mark = call->reply->bytes.len;
    struct channel_listing listing = {call, 0};
    topics_each(topics_asked_for(call), list_if_matching, &listing);
    reply_aggregate_at(call->reply, mark, AGGREGATE_ARRAY, listing.count);
}

static void cmd_numsub(struct call *call)
{
    reply_array(call->reply, 2 * (call->argc - 2));
    for (size_t i = 2; i < call->argc; i++) {
        const struct topic *topic = topics_find(topics_asked_for(call), call->argv[i]);
        reply_bulk(call->reply, call->argv[i]);
        reply_integer(call->reply, topic != NULL ? (int64_t)topic->interests.count : 0);
    }
}

static void cmd_numpat(struct call *call)
{
    reply_integer(call->reply, (int64_t)topics_count(&pubsub_of(call)->channels[CHANNEL_PATTERN]));
}

#define ANY_TIME (CMD_LOADING | CMD_STALE)
#define SUBSCRIBES (ANY_TIME | CMD_NO_SCRIPT | CMD_SUBSCRIBED)
#define PUBLISHES (ANY_TIME | CMD_FAST | CMD_MAY_REPLICATE)

// clang-format off
static const struct command subcommands[] = {
    {"channels", cmd_channels, -2, ANY_TIME,
     .syntax = "[pattern]", .summary = "Lists the channels that have subscribers."},
    {"shardchannels", cmd_channels, -2, ANY_TIME,
     .syntax = "[pattern]", .summary = "Lists the shard channels that have subscribers."},
    {"numsub", cmd_numsub, -2, ANY_TIME,
     .syntax = "[channel [channel ...]]", .summary = "Counts the subscribers of channels."},
    {"shardnumsub", cmd_numsub, -2, ANY_TIME,
     .syntax = "[shardchannel [shardchannel ...]]",
     .summary = "Counts the subscribers of shard channels."},
    {"numpat", cmd_numpat, 2, ANY_TIME, .summary = "Counts the patterns that have subscribers."},
    HELP_ROW,
    {0},
};

static const struct command rows[] = {
    {"subscribe", cmd_subscribe, -2, SUBSCRIBES,
     .syntax = "channel [channel ...]", .summary = "Listens to channels."},
    {"psubscribe", cmd_subscribe, -2, SUBSCRIBES,
     .syntax = "pattern [pattern ...]", .summary = "Listens to channels that match patterns."},
    {"ssubscribe", cmd_subscribe, -2, SUBSCRIBES,
     .syntax = "shardchannel [shardchannel ...]", .summary = "Listens to shard channels."},
    {"unsubscribe", cmd_unsubscribe, -1, SUBSCRIBES,
     .syntax = "[channel [channel ...]]", .summary = "Stops listening to channels."},
    {"punsubscribe", cmd_unsubscribe, -1, SUBSCRIBES,
     .syntax = "[pattern [pattern ...]]", .summary = "Stops listening to patterns."},
    {"sunsubscribe", cmd_unsubscribe, -1, SUBSCRIBES,
     .syntax = "[shardchannel [shardchannel ...]]",
     .summary = "Stops listening to shard channels."},
    {"publish", cmd_publish, 3, PUBLISHES,
     .syntax = "channel message", .summary = "Sends a message to a channel."},
    {"spublish", cmd_spublish, 3, PUBLISHES,
     .syntax = "shardchannel message", .summary = "Sends a message to a shard channel."},
    {"pubsub", NULL, -2, .summary = "Shows who listens.", .subcommands = subcommands},
    {0},
};
// clang-format on

const struct command_family pubsub_commands = {&GROUP_PUBSUB, rows};
