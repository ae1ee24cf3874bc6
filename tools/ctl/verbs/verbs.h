/* Each verb returns false with the cause in the ctl, and adds what it did to the ctl's result. */
#pragma once

#include "tools/ctl/survey/survey.h"

typedef bool verb_fn(struct ctl *ctl, struct survey *survey);

verb_fn run_status, run_switchover, run_promote, run_forget, run_backup, run_restore, run_rebalance,
    run_drain;
