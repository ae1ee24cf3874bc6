/* A session of HOTKEYS: which keys take the most time and traffic. */
#pragma once

#include "node/clients/diagnostics/top_keys.h"
#include "node/state/node_state.h"
#include "node/types/call/call.h"

struct cpu_use {
    int64_t user_us;
    int64_t system_us;
};

/* All zeroes is no session. */
struct hotkeys {
    bool is_active;
    struct top_keys *by_time_ns; /* each NULL unless it was asked for */
    struct top_keys *by_bytes;
    uint64_t sample_ratio;
    int64_t started_wall_us;
    int64_t started_us;
    int64_t until_us; /* once stopped, when that was */
    struct cpu_use cpu_at_start;
    struct cpu_use cpu_at_stop;
    uint64_t all_ns;
    uint64_t all_bytes;
    uint64_t sampled_bytes;
};

struct hotkeys_options {
    bool by_time;
    bool by_bytes;
    int64_t count;
    int64_t duration_seconds; /* 0 is until it is stopped */
    int64_t sample_ratio;
};

void hotkeys_start(struct hotkeys *hotkeys, struct hotkeys_options options,
                   const struct node_state *state);
void hotkeys_stop(struct hotkeys *hotkeys, int64_t now_us);
void hotkeys_forget(struct hotkeys *hotkeys);
/* Stops a session whose time is up. */
bool hotkeys_go_on(struct hotkeys *hotkeys, int64_t now_us);
struct cpu_use hotkeys_cpu_use(const struct hotkeys *hotkeys);

/* The session must be active. A call's keys get equal shares. */
void hotkeys_note(struct hotkeys *hotkeys, const struct call *call, int64_t duration_ns,
                  size_t reply_len);
