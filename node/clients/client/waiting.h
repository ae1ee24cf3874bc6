/* Commands that reply later: those that block on keys, and others such as WAIT. */
#pragma once

#include "node/clients/client/client.h"

#define NO_TIMEOUT 0

/* Its owner embeds it, and keeps it alive until one of the functions is called or it is ended. */
struct wait {
    /* Writes the reply. The wait has been ended already. */
    void (*on_timeout)(struct wait *wait, struct client *client);
    /* The client has gone, or gets an error. The wait has been ended already. */
    void (*on_cancel)(struct wait *wait, struct client *client);
    /* Optional: the time that wait_remind named has come. The wait goes on. */
    void (*on_reminder)(struct wait *wait, struct client *client);

    struct client *client;
    int64_t until_us;
    int64_t alarm_us; /* that, or an earlier reminder */
    uint64_t serial;  /* orders the waits that end at the same time */
};

/* The client runs nothing more until the wait ends. */
void wait_begin(struct client *client, struct wait *wait, int64_t timeout_ms);
/* Replaces any earlier reminder. */
void wait_remind(struct client *client, int64_t after_ms);
/* Call once the reply is in client->reply, from mark on. */
void wait_answered(struct client *client, size_t mark);
/* For a command that has replied through dispatch_again. */
void wait_end(struct client *client);
/* Ends the wait as its timeout would, or with the error if there is one. */
void wait_interrupt(struct client *client, const char *error);
/* Times out the waits that are due. Returns when the next one is, or INT64_MAX. */
int64_t wait_run_timeouts(struct clients *clients);
/* Ends the wait, if there is one, without a reply. */
void wait_cancel(struct client *client);
