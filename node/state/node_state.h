/* What a node is and may do at this moment. The engine alone writes it; all else reads it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum pause_mode {
    PAUSE_NONE,
    PAUSE_WRITE,
    PAUSE_ALL
};

/* What a node's part in replication lets a kind of command do. From the third on, it is refused. */
enum access {
    ACCESS_GRANTED,
    ACCESS_HELD,
    ACCESS_RECOVERING,
    ACCESS_NO_WHOLE_COPY,
    ACCESS_LINK_DOWN,
    ACCESS_TOO_STALE,
    ACCESS_CANNOT_BE_FRESH,
    ACCESS_PRIMARY_IS_SILENT, /* health checks fail, but a fresh read still waits for an answer */
    ACCESS_READ_ONLY,
    ACCESS_TOO_FEW_REPLICAS,
    ACCESS_NO_LEASE,
};

enum verdict {
    VERDICT_RUN,
    VERDICT_REFUSE,  /* an error has been replied */
    VERDICT_PARK,    /* to be asked again after clients_unpark */
    VERDICT_FORWARD, /* the primary is to run it */
};

struct node_state {
    /* The machine's clocks. The time of the data is the store's. */
    int64_t now_us; /* monotonic */
    int64_t wall_us;
    int64_t date_us; /* by the primary's clock */

    bool is_replica;
    enum access reads;
    bool reads_are_fresh; /* each waits for an answer from the primary */
    enum access writes;
    bool holds_messages;
    bool lacks_lease; /* a primary that may have been replaced, so that nothing on data runs */
    /* Whether it may change data unasked, as by expiry: it is a primary, and no write is held. */
    bool may_write;

    bool is_loading;
    bool disk_has_failed;
    bool disk_is_behind;
    bool is_copying_for_rdb;
    enum pause_mode pause; /* by CLIENT PAUSE or a shutdown, whichever is stricter */
    /* While a script runs too long: the error for commands without CMD_BUSY. The script's changes
     * are unfinished then, so nothing may be sent, applied, expired or evicted. */
    const char *busy;
};
