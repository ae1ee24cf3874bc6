#include "node/migration/probe.h"

#include "proto/number.h"

enum {
    REPLY_BYTES_MAX = 1 << 20,
};
/* In the year 10000. */
#define SECONDS_MAX UINT64_C(253402300800)

bool redis_line(struct slice bytes, struct slice *line)
{
    const char *end = memmem(bytes.data, bytes.len, "\r\n", 2);
    *line = (struct slice){bytes.data, end != NULL ? (size_t)(end - bytes.data) : 0};
    return end != NULL;
}

void redis_probe_open(struct redis_probe *probe)
{
    probe->parser.argument_len_max = NUMBER_TEXT_MAX;
    probe->replies_left = 0;
    probe->stamp.epoch = 0;
}

void redis_probe_send(struct redis_probe *probe, struct link *link)
{
    if (probe->replies_left > 0)
        return;
    probe->replies_left = 2;
    probe->asked_us = link->replication->clock.read.monotonic_us;
    link_send_command(link, &SLICE("TIME"), 1);
    link_send_command(link, (struct slice[]){SLICE("INFO"), SLICE("replication")}, 2);
}

static size_t give_up(struct redis_probe *probe, struct link *link, struct slice reason)
{
    struct replication *replication = link->replication;
    struct buffer text = {0};
    buffer_printf(&text,
                  "The primary's clock and this node's lag are unknown, since %s:%d does not "
                  "answer TIME and INFO: %.*s",
                  ADDRESS_FORMAT(link->address), SLICE_FORMAT(reason));
    if (!probe->has_complained)
        replication->host->log(replication->context, true, text.data);
    probe->has_complained = true;
    relay_give_up(link, reason, 0);
    buffer_free(&text);
    return 0;
}

/* Redis does not tell when its clock is set, but a reading outside the estimate does. */
static void take_time(struct redis_probe *probe, struct replication *replication, int64_t time_us)
{
    if (probe->stamp.epoch == 0 || time_us < probe->stamp.time_us ||
        time_us > relay_latest_time_us(replication)) {
        probe->stamp.epoch =
            (uint32_t)((replication->node_id + ++probe->epoch_count) % INT32_MAX) + 1;
        probe->mark_count = 0;
    }
    probe->stamp.time_us = time_us;
    relay_note_time(replication,
                    (struct clock_probe){.asked_us = probe->asked_us, .stamp = probe->stamp});
}

static size_t read_time(struct redis_probe *probe, struct link *link, struct slice bytes)
{
    size_t len;
    request_parser_reset(&probe->parser);
    enum request_status status =
        request_parse(&probe->parser, &(struct request_progress){0}, bytes, &len);
    if (status == REQUEST_INCOMPLETE)
        return 0;
    const struct slice *parts = BUFFER_ITEMS(&probe->parser.arguments, struct slice);
    uint64_t seconds;
    uint64_t micros;
    if (BUFFER_COUNT(&probe->parser.arguments, struct slice) != 2 ||
        !number_parse_unsigned(parts[0], &seconds) || seconds > SECONDS_MAX ||
        !number_parse_unsigned(parts[1], &micros) || micros >= US_PER_SECOND)
        return give_up(probe, link, SLICE("the reply to TIME is no time"));
    take_time(probe, link->replication, (int64_t)(seconds * US_PER_SECOND + micros));
    return len;
}

/* The label is a line break, the name and a colon. Empty if the field is absent. */
static struct slice info_field(struct slice info, const char *label)
{
    const char *found = memmem(info.data, info.len, label, strlen(label));
    struct slice value = SLICE("");
    if (found != NULL)
        redis_line(slice_after(info, (size_t)(found - info.data) + strlen(label)), &value);
    return value;
}

static void take_info(struct redis_probe *probe, struct slice info, const char *id)
{
    struct mark mark = {.stamp = probe->stamp};
    struct slice shown_id = info_field(info, "\nmaster_replid:"); /* since Redis 4 */
    /* A Redis replica that has lost its own primary vouches for nothing. */
    if (!number_parse_unsigned(info_field(info, "\nmaster_repl_offset:"), &mark.offset) ||
        (shown_id.len > 0 && !slice_is(shown_id, id)) ||
        slice_is(info_field(info, "\nmaster_link_status:"), "down"))
        return;
    probe->mark_count -= probe->mark_count == MARKS_MAX;
    probe->marks[probe->mark_count++] = mark;
    probe->has_complained = false;
}

static size_t read_info(struct redis_probe *probe, struct link *link, struct slice bytes,
                        struct slice header, const char *id)
{
    uint64_t len;
    if (bytes.data[0] != '$' || !number_parse_unsigned(slice_after(header, 1), &len) ||
        len > REPLY_BYTES_MAX)
        return give_up(probe, link, SLICE("the reply to INFO is no text"));
    struct slice rest = slice_after(bytes, header.len + 2);
    if (rest.len < len + 2)
        return 0;
    take_info(probe, (struct slice){rest.data, len}, id);
    return header.len + 2 + len + 2;
}

size_t redis_probe_read(struct redis_probe *probe, struct link *link, struct slice bytes,
                        const char *id)
{
    struct slice line;
    if (probe->replies_left == 0 || bytes.len > 2 * REPLY_BYTES_MAX)
        return give_up(probe, link, SLICE("it sends more than was asked for"));
    if (!redis_line(bytes, &line))
        return 0;
    if (bytes.data[0] == '-')
        return give_up(probe, link, slice_after(line, 1));
    size_t len = probe->replies_left == 2 ? read_time(probe, link, bytes)
                                          : read_info(probe, link, bytes, line, id);
    probe->replies_left -= len > 0;
    return len;
}

void redis_probe_note_applied(struct redis_probe *probe, struct replication *replication,
                              uint64_t offset)
{
    size_t count = 0;
    while (count < probe->mark_count && probe->marks[count].offset <= offset)
        count++;
    if (count == 0)
        return;
    relay_note_fresh(replication, probe->marks[count - 1].stamp);
    probe->mark_count -= count;
    memmove(probe->marks, probe->marks + count, probe->mark_count * sizeof *probe->marks);
}

void redis_probe_free(struct redis_probe *probe)
{
    request_parser_free(&probe->parser);
}
