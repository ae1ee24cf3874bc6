#include "node/migration/consumer.h"

#include "proto/memory.h"
#include "proto/number.h"

enum {
    REQUEST_BYTES_MAX = 1024
};

static int64_t now_us(const struct consumer *consumer)
{
    return consumer->link->replication->clock.read.monotonic_us;
}

/* `REPLCONF ACK offset [FACK offset]`. Returns NULL, or what is wrong with it. */
static const char *take_ack(struct consumer *consumer, const struct slice *words, size_t count)
{
    uint64_t offset;
    int64_t synced_offset = 0;
    if (count < 3 || !number_parse_unsigned(words[2], &offset) ||
        (count >= 5 && slice_is(words[3], "fack") &&
         !number_parse_integer(words[4], &synced_offset)))
        return "it sent a malformed acknowledgement";
    if (consumer->phase != CONSUMER_FOLLOWING || !consumer->has_offsets)
        return NULL;
    uint64_t sent_offset = consumer->link->output.offset;
    consumer->synced_offset = synced_offset > 0 ? (uint64_t)synced_offset : 0;
    if (offset > sent_offset || consumer->synced_offset > sent_offset)
        return "it acknowledged more than it was sent";
    consumer->position.offset = offset;
    consumer->has_acknowledged = true;
    consumer->link->acked_at_us = now_us(consumer);
    return NULL;
}

/* Nothing is answered, since a reply would land in the stream. */
static const char *take_request(struct consumer *consumer, const struct slice *words, size_t count)
{
    if (count == 0 || slice_is(words[0], "ping"))
        return NULL;
    if (!slice_is(words[0], "replconf"))
        return "it sent a command that has no place on a replica's link";
    return count >= 2 && slice_is(words[1], "ack") ? take_ack(consumer, words, count) : NULL;
}

static size_t read_request(struct foreign_replica *protocol, struct slice bytes)
{
    struct consumer *consumer = consumer_of(protocol);
    struct request_parser *parser = &consumer->parser;
    struct slice start = {bytes.data,
                          bytes.len < REQUEST_BYTES_MAX ? bytes.len : REQUEST_BYTES_MAX};
    size_t len = 0;
    const char *problem = NULL;
    enum request_status status = request_parse(parser, &(struct request_progress){0}, start, &len);
    if (status == REQUEST_COMPLETE)
        problem = take_request(consumer, BUFFER_ITEMS(&parser->arguments, struct slice),
                               BUFFER_COUNT(&parser->arguments, struct slice));
    else if (status == REQUEST_MALFORMED || start.len == REQUEST_BYTES_MAX)
        problem = "it sent a request that is malformed or too long";
    request_parser_reset(parser);
    if (problem != NULL)
        link_drop(consumer->link, "%s", problem);
    return status == REQUEST_COMPLETE ? len : 0;
}

static void lose(struct foreign_replica *protocol)
{
    struct consumer *consumer = consumer_of(protocol);
    if (consumer->phase == CONSUMER_FOLLOWING && consumer->has_offsets)
        consumer->sent_offset = consumer->link->output.offset;
    feed_close(&consumer->held);
    consumer->phase = CONSUMER_LOST;
    consumer->link = NULL;
}

struct consumer *consumer_create(struct replication *replication,
                                 const struct introduction *introduction,
                                 const struct redis_position *position)
{
    struct consumer *consumer = memory_allocate(sizeof *consumer);
    *consumer = (struct consumer){
        .protocol = {.read = read_request, .lost = lose},
        .introduction = *introduction,
        .has_offsets = position != NULL,
        .parser.argument_len_max = REQUEST_BYTES_MAX,
    };
    if (position != NULL)
        consumer->position = *position;
    consumer->link =
        replication_accept_foreign(replication, &consumer->protocol, &introduction->address);
    consumer->moved_at_us = now_us(consumer);
    return consumer;
}

void consumer_destroy(struct consumer *consumer)
{
    request_parser_free(&consumer->parser);
    free(consumer);
}

void consumer_say(struct consumer *consumer, const char *format, ...)
{
    struct buffer line = {0};
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(&line, format, arguments);
    va_end(arguments);
    buffer_append(&line, SLICE("\r\n"));
    feed_insert(&consumer->link->output, buffer_slice(&line));
    buffer_free(&line);
}

void consumer_follow(struct consumer *consumer, struct command_log *commands, uint64_t offset)
{
    struct link *link = consumer->link;
    feed_attach(&link->output, &commands->log, offset);
    feed_close(&consumer->held);
    consumer->phase = CONSUMER_FOLLOWING;
    consumer->position.offset = offset;
    consumer->protocol.is_ack_wanted = true;
    link->state = LINK_FEEDING;
    link->heard_at_us = now_us(consumer);
}

void consumer_drop_if_behind(struct consumer *consumer)
{
    if (consumer->link != NULL)
        link_drop_if_behind(consumer->link, feed_log_bytes(&consumer->held) +
                                                feed_log_bytes(&consumer->link->output));
}

void consumer_review(struct consumer *consumer, const struct command_log *commands)
{
    struct link *link = consumer->link;
    struct replication *replication = link->replication;
    if (!consumer->has_offsets)
        return;
    if (replication_is_due(replication, link->heard_at_us + replication->settings.timeout_us)) {
        link_drop(link, "nothing was heard within repl-timeout");
        return;
    }
    struct ack ack = link->ack;
    ack.whole = consumer->has_acknowledged &&
                command_log_own_offset(commands, consumer->position.offset, &ack.offset);
    if (consumer->synced_offset > 0 &&
        command_log_own_offset(commands, consumer->synced_offset, &ack.synced_mark))
        ack.synced_mark++;
    /* Those who wait for it are looked at in the next turn. */
    if (ack.whole != link->ack.whole || ack.offset != link->ack.offset ||
        ack.synced_mark != link->ack.synced_mark)
        replication->wake_at_us = now_us(consumer);
    link->ack = ack;
}
