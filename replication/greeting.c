/* A link starts as an ordinary client of the primary: AUTH if there is a password, then LAPSE.SYNC
 * with a Hello frame. After the last +OK both sides speak in frames. */
#include "replication/forwarding_link.h"
#include "replication/internal.h"
#include "replication/relay.h"

#include "proto/reply.h"

enum {
    REPLY_BYTES_MAX = 4096
};

void link_send_command(struct link *link, const struct slice *words, size_t count)
{
    struct reply command = {0};
    reply_bulks(&command, words, count);
    feed_insert(&link->output, buffer_slice(&command.bytes));
    buffer_free(&command.bytes);
}

static struct slice name_or(const char *name, struct slice usual)
{
    return name != NULL && name[0] != '\0' ? slice_of(name) : usual;
}

static void send_auth(struct link *link)
{
    struct slice user = slice_of(link->replication->settings.user);
    struct slice password = slice_of(link->replication->settings.password);
    struct slice auth = name_or(link->replication->settings.auth_command, SLICE("AUTH"));
    if (user.len > 0)
        link_send_command(link, (struct slice[]){auth, user, password}, 3);
    else
        link_send_command(link, (struct slice[]){auth, password}, 2);
}

static struct slice sync_name(const struct replication *replication)
{
    return name_or(replication->settings.sync_command, SLICE("LAPSE.SYNC"));
}

static void send_sync(struct link *link)
{
    struct replication *replication = link->replication;
    struct frame hello = replica_hello(replication);
    if (link == replication->upstream.stream)
        recovery_offer(replication, &hello.hello);
    struct buffer bytes = {0};
    frame_encode(&hello, &bytes);
    struct slice purpose = link == replication->upstream.probe ? SLICE("CLOCK") : SLICE("STREAM");
    if (link->owner != NULL)
        purpose = name_or(link->owner->purpose, SLICE("FORWARD"));
    struct slice name = sync_name(replication);
    link_send_command(link, (struct slice[]){name, purpose, buffer_slice(&bytes)}, 3);
    buffer_free(&bytes);
    link->hello_sent = true;
}

void link_connected(struct link *link)
{
    link->state = LINK_GREETING;
    link->heard_at_us = monotonic_us(link->replication);
    if (link->replication->settings.password[0] != '\0')
        send_auth(link);
    else
        send_sync(link);
}

static bool starts_with(struct slice text, struct slice prefix)
{
    return text.len >= prefix.len && memcmp(text.data, prefix.data, prefix.len) == 0;
}

/* A name that was damaged on its way is unknown to lapse too, which also answers PSYNC. */
static bool lacks_sync_command(const struct link *link, struct slice line)
{
    struct slice start = SLICE("-ERR unknown command ");
    struct slice name = sync_name(link->replication);
    size_t name_at = start.len + 1; /* after a quote */
    return starts_with(line, start) && line.len > name_at + name.len &&
           strncasecmp(line.data + name_at, name.data, name.len) == 0;
}

static void explain_error(struct link *link, struct slice line)
{
    bool is_unknown = lacks_sync_command(link, line);
    if (is_unknown && link->hello_sent && !link->replication->leases.is_on && relay_take_link(link))
        return;
    if (is_unknown)
        replica_refused(link, SLICE("it does not know LAPSE.SYNC, so it is not a lapse node"),
                        false);
    else if (starts_with(line, SLICE("-NOAUTH")))
        replica_refused(link, SLICE("it needs a password: set masterauth"), false);
    else if (starts_with(line, SLICE("-LOADING")) || starts_with(line, SLICE("-BUSY")))
        replica_refused(link, slice_after(line, 1), true);
    else
        replica_refused(link, slice_after(line, 1), false);
}

static void refuse_forwarding(struct link *link, struct slice line)
{
    if (starts_with(line, SLICE("-ERR syntax")))
        link->owner->refused(link->owner, SLICE("it runs an older version of lapse"));
    else if (starts_with(line, SLICE("-NO")) || starts_with(line, SLICE("-WRONGPASS")))
        link->owner->refused(link->owner, slice_after(line, 1));
    link_close(link);
}

size_t greeting_read(struct link *link, struct slice bytes)
{
    const char *end = memmem(bytes.data, bytes.len, "\r\n", 2);
    struct slice line = {bytes.data, end != NULL ? (size_t)(end - bytes.data) : bytes.len};
    bool is_error = bytes.data[0] == '-';
    bool may_be_ok = starts_with(bytes, SLICE("+OK\r\n")) || starts_with(SLICE("+OK\r\n"), bytes);
    if (is_error ? line.len > REPLY_BYTES_MAX : !may_be_ok) {
        if (link->owner != NULL)
            link_close(link);
        else
            replica_back_off(link, "it does not answer as a cache node does");
        return 0;
    }
    if (end == NULL)
        return 0;
    if (is_error && link->owner != NULL)
        refuse_forwarding(link, line);
    else if (is_error)
        explain_error(link, line);
    else if (!link->hello_sent)
        send_sync(link);
    else if (link->owner != NULL)
        link->state = LINK_FORWARDING;
    else
        link->state = link == link->replication->upstream.probe ? LINK_PROBING : LINK_ASKING;
    return line.len + 2;
}
