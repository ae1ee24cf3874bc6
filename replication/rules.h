/* The rules of failover under a coordinator. KEEPS() marks where each is kept, and is the constant
 * true in the server. For the unit tests those files are built again, so that one test can take the
 * rules away one by one, which shows that the simulation notices. */
#pragma once

#include <stdbool.h>

enum rule {
    RULE_NONE,
    RULE_ACKS_FROM_ALL,
    RULE_MIN_REPLICAS,
    RULE_SERVE_UNDER_LEASE,
    RULE_LEASE_FROM_REQUEST,
    RULE_LEASE_AS_STATED,
    RULE_GRANT_RUNS_OUT,
    RULE_BIDDER_ABSTAINS,
    RULE_ONLY_IN_SYNC_BIDS,
    RULE_IDS_CHANGE,
    RULE_BIDS_ALONE,
    RULE_DRAIN_FIRST,
    RULE_GIVE_WAY,
    RULE_UNSERVED_IS_SILENCE,
    RULE_NO_PROGRESS_IS_SILENCE,
    RULE_BUSY_IS_NOT_SILENCE,
    RULE_BUSY_HAS_A_LIMIT,
    RULE_REVISION_SETTLES,
    RULE_REWRITE_TO_SETTLE,
    RULE_WAIT_BEFORE_ADDING,
    RULE_CATCH_UP_BEFORE_ADDING,
    RULE_STOP_BEFORE_HANDOVER,
    RULE_ALL_REPORT,
    RULE_FURTHEST_LEADS,
    RULE_FOUNDER_KEEPS_DATA,
    RULE_LOST_RECORD_FENCES,
    RULE_HEED_OBJECTORS,
    RULE_EMPTY_FOUNDER_WAITS,
    RULE_ASK_BEFORE_BIDDING,
    RULE_COUNT,
};

/* Only in the unit tests. */
extern enum rule removed_rule;

#ifdef RULES_CAN_BE_REMOVED
#define KEEPS(rule) ((rule) != removed_rule)
#else
#define KEEPS(rule) true
#endif
