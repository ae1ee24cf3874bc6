/* A node's part in its shard, under a coordinator: a state machine that reads the shard's record,
 * gives `struct replication` its role and its leases, and proposes changes. docs/replication.md has
 * the protocol. Times are monotonic. */
#pragma once

#include "proto/member_report.h"
#include "replication/membership/directory.h"
#include "replication/replication.h"

#define NO_REVISION INT64_C(-1)

/* The owner keeps these current. */
struct membership_settings {
    const char *shard;
    const char *host; /* "" for this machine's address on the way to the coordinator */
    int64_t failover_after_us;
    int64_t wait_us; /* replica-wait-ms */
    int priority;
    size_t min_replicas;
    bool disk_has_failed;
    bool is_leaving;
};

struct membership_host {
    void *context;
    const struct coordinator *coordinator;
    /* The writes beyond leases.confirmed_offset must not be acknowledged. */
    void (*abandon_writes)(void *context, const char *reason);
    /* What a shard that has no record asks for in its first. */
    struct slot_set (*slots_of_data)(void *context);
};

/* Why a node takes no part in any change. */
enum fence {
    FENCE_NONE,
    FENCE_VANISHED,
    FENCE_WENT_BACK,
    FENCE_MALFORMED,
    FENCE_FOREIGN,
    FENCE_NAME_TAKEN,
};

/* The last transaction of one kind. */
struct transaction_attempt {
    uint64_t id;
    int64_t revision; /* that it compared */
    int64_t repeat_at_us;
    bool is_unknown; /* it has ended without an answer */
};

struct known_report {
    char name[MEMBER_NAME_MAX + 1];
    int64_t revision;
    bool is_deleted;
    struct member_report report; /* its id is 0 if there is no sound one */
};

/* A replica that the primary waits for. */
struct follower {
    char name[MEMBER_NAME_MAX + 1];
    uint64_t id;
    bool is_recorded;
    int64_t proposed_revision; /* of the record to which it was to be added, or NO_REVISION */
    uint64_t needed_offset;    /* where the wait began */
    int64_t awaited_since_us;
    uint64_t acked_offset;
    int64_t asked_us; /* for its last lease */
    int64_t lease_until_us;
    int64_t heard_at_us;
    int priority;
    bool is_leaving;
};

enum order_state {
    ORDER_NONE,
    ORDER_PENDING,
    ORDER_DONE,
    ORDER_FAILED,
};

struct slot_transfer {
    enum order_state state;
    struct slot_set slots;
    int64_t revision; /* of this shard's record */
};

/* What only a primary has. */
struct leader {
    struct buffer followers; /* of struct follower */
    uint64_t term_id;        /* to which their offsets belong */
    int64_t since_us;
    int64_t unserved_since_us; /* NEVER while it serves */
    int64_t handed_revision;   /* of the record in which it has named a successor */
    int64_t hand_over_at_us;   /* when it may next try of its own accord */
    bool is_stand_in;          /* its priority is 0, and it leads for want of another */
    bool is_below_minimum;
    char forgotten[MEMBER_NAME_MAX + 1]; /* a member to remove, or "" */
};

struct membership {
    struct membership_settings settings;
    struct membership_host host;
    struct replication *replication;
    struct directory *directory;
    struct coordinator_listener listener;
    int64_t wake_at_us;
    int64_t ticked_at_us;
    int64_t patient_until_us; /* after a stall of its own, it first reads what has come */

    /* The coordinator. */
    bool has_snapshot;
    struct buffer coordinator_trouble;
    int64_t returned_at_us; /* when its last trouble ended, or 0 */
    int64_t answered_at_us;
    uint64_t transaction_count;
    struct transaction_attempt record_attempt, report_attempt, read_attempt;
    int64_t cluster_key_revision;
    int64_t watched_revision; /* the directory has every change up to this one */
    struct buffer reports;    /* of struct known_report, for this shard */

    /* This node. */
    struct address address;
    char name[MEMBER_NAME_MAX + 1]; /* "" before the first snapshot */
    int64_t claimed_revision;       /* of its own report, or 0 */
    int64_t claimed_at_us;
    uint64_t predecessor_id; /* the process that had the name before */
    bool predecessor_may_live;
    bool has_name;
    int64_t twin_seen_at_us; /* when another live process last claimed it, or 0 */
    bool misses_primary;
    bool is_orphaned; /* it misses it since every in-sync node has restarted */

    /* The record that it acts by, which has no members until it has joined. */
    struct shard_record record;
    int64_t revision;
    uint64_t directory_change_count;
    enum fence fence;
    bool is_doubted; /* a snapshot had an older one */
    enum fence loss; /* what a transaction has found in its place */
    uint64_t failover_count;

    /* Its bid to become the primary. */
    int64_t founds_at_us;
    int64_t challenged_at_us; /* when it stopped granting leases, or NEVER */
    int64_t bid_revision;     /* of the record that it may have replaced, or NO_REVISION */
    bool bids_after_restart;
    bool bids_as_stand_in;
    bool wants_promotion;

    bool leads;
    struct leader leader;
    struct slot_transfer transfer;
};

/* Starts the coordinator. A node that `is_starting` has no role until the record gives it one. Any
 * other keeps its role until then. */
void membership_init(struct membership *membership, struct replication *replication,
                     struct directory *directory, struct membership_host host, bool is_starting);
void membership_free(struct membership *membership);
/* Call it before replication_tick(), once the files are loaded. It sets wake_at_us. */
void membership_tick(struct membership *membership);

static inline bool membership_has_joined(const struct membership *membership)
{
    return record_member_count(&membership->record) > 0;
}

bool membership_is_in_sync(const struct membership *membership);
bool membership_is_serving(const struct membership *membership);
/* One word. */
const char *membership_state(const struct membership *membership);
/* Appends what is wrong, if anything. */
void membership_describe_trouble(const struct membership *membership, struct buffer *text);
/* The name of a node that has reported for this shard, has not said that it stops, and is not in
 * the record. NULL after the last. Start with `*cursor` at 0. */
const char *membership_next_applicant(const struct membership *membership, size_t *cursor);
/* With settings.is_leaving: whether it has done what it can to spare the shard a pause. */
bool membership_has_left(const struct membership *membership);

/* Orders. Each returns NULL once it is under way, or else the reason. */

/* `target` may be NULL, and `timeout_us` zero for the default. See replication.handover. */
const char *membership_hand_over(struct membership *membership, const struct address *target,
                                 int64_t timeout_us);
/* It is under way while wants_promotion is set. */
const char *membership_promote(struct membership *membership);
/* False if it is too late, since the coordinator may have recorded it. */
bool membership_cancel_promotion(struct membership *membership);
/* It is under way while leader.forgotten is set. */
const char *membership_forget(struct membership *membership, struct slice name);
/* Whether the coordinator has answered just now. If not, it is asked. */
bool membership_reaches_coordinator(struct membership *membership);
/* On a serving primary: moves the slots from this shard's record to that of `target`, in one
 * transaction that compares the target's revision as the directory has it now. transfer.state is
 * ORDER_PENDING until it is certain whether they have moved, also if this node is deposed. */
const char *membership_give_slots(struct membership *membership, const struct slot_set *slots,
                                  const struct directory_entry *target);
/* Likewise tries to add slots that no shard owns. Returns a shard that owns some, or NULL: the
 * record then tells, once transfer.state is not ORDER_PENDING, whether to try again. */
const struct directory_entry *membership_take_slots(struct membership *membership,
                                                    const struct slot_set *slots);
/* Likewise tries to put back the slots and the count that the record once had. */
void membership_restore_slots(struct membership *membership, const struct slot_set *slots,
                              uint64_t change_count);
/* Likewise tries to give the record a new revision, so that no transaction under way can land. */
void membership_rewrite(struct membership *membership);
