/* Replies that wait until replicas or the disk have a client's writes. */
#pragma once

#include "node/clients/client/waiting.h"
#include "node/persist/persistence.h"
#include "node/types/call/call.h"

struct confirmations {
    struct clients *clients;
    struct sync *sync;
    struct persistence *persistence;
    /* Writes beyond it are not answered yet. UINT64_MAX holds none back. */
    uint64_t stored_offset;
    LIST_HEAD(, client_writes) holding;
    LIST_HEAD(, client_writes) waiting;
    LIST_HEAD(, disk_wait) disk_waits;
};

struct client_writes {
    struct confirmations *confirmations;
    struct client *client;
    uint64_t written_offset; /* it holds all of them */

    /* held.c */
    struct buffer held; /* those that are unconfirmed, oldest first */
    LIST_ENTRY(client_writes) in_holding;

    /* replica_waits.c */
    struct wait wait;
    LIST_ENTRY(client_writes) in_waiting;
    bool for_replicas;
    size_t replicas;
    struct position position;
};

/* Made on first use. */
struct client_writes *client_writes_of(struct confirmations *confirmations, struct client *client);
/* What WAIT and WAITAOF wait for. */
uint64_t confirmations_awaited_offset(struct confirmations *confirmations, const struct call *call);
/* For a client that leaves. */
void confirmations_forget(struct client *client);
