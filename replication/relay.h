/* Following a primary that speaks another protocol. The node is a replica to its clients, yet it
 * originates the stream that its own replicas get, in a term of its own. */
#pragma once

#include "replication/replication.h"

/* It is given each link to a primary that does not know LAPSE.SYNC, after AUTH. */
struct foreign_protocol {
    void (*open)(struct foreign_protocol *protocol, struct link *link);
    /* Returns how many bytes it took. */
    size_t (*read)(struct foreign_protocol *protocol, struct link *link, struct slice bytes);
    /* It is time for an acknowledgement or a probe. */
    void (*send)(struct foreign_protocol *protocol, struct link *link);
    /* The stream's link is being dropped. */
    void (*lost)(struct foreign_protocol *protocol);
    /* As incoming_load_spilled(). False if the bytes are bad. */
    bool (*load)(struct foreign_protocol *protocol, struct slice *bytes, bool is_last);
    /* The copy has become the node's data, or is being given up. */
    void (*close_load)(struct foreign_protocol *protocol, bool is_adopted);
};

/* Before the protocol is freed. Its links must be gone. */
void relay_forget_protocol(struct replication *replication);
/* False if the node has no such protocol. */
bool relay_take_link(struct link *link);
/* Between these two, the host's fresh keyspace is filled. It then starts a new term.
 * `has_all_writes`: the copy is of the very stream that the data came from. */
void relay_begin_load(struct link *link, bool has_all_writes);
void relay_end_load(struct link *link);
/* Whether the next bytes of the copy go to incoming.spilled, and not into the keyspace. */
bool relay_spills(struct link *link);
/* The stream goes on from the data that the node has. */
void relay_resume(struct link *link);
/* Adds a change that the primary's stream has made. */
void relay_record(struct replication *replication, const struct change *change);
/* The latest that the primary's time can be by the answers so far, and one more answer. */
int64_t relay_latest_time_us(struct replication *replication);
void relay_note_time(struct replication *replication, struct clock_probe answer);
/* The data holds all that the primary had at this time. */
void relay_note_fresh(struct replication *replication, struct stamp stamp);
/* Drops the link, and waits so long before the next attempt. */
void relay_give_up(struct link *link, struct slice reason, int64_t pause_us);

void link_send_command(struct link *link, const struct slice *words, size_t count);
