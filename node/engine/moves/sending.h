/* What the source of a move sends, and what it makes of the answers. */
#pragma once

#include "node/engine/moves/export_state.h"

/* Notes why the move must fail, unless it has a reason already. The next review ends it. */
void sending_give_up(struct export *export, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

void sending_dial(struct export *export);
void sending_begin(struct export *export);
void sending_ask_time(struct export *export);
/* Starts the walk, and passes on every change to the slots from now on. */
void sending_start_copy(struct export *export);
/* Whether the target has kept up with the walk. */
bool sending_has_room(const struct export *export);
enum walk_status sending_copy_some(struct export *export);
void sending_flush(struct export *export);
void sending_settle(struct export *export);
void sending_finish(struct export *export);
/* Ends the walk and the link. */
void sending_stop(struct export *export);

static inline uint64_t sending_unconfirmed_bytes(const struct export *export)
{
    return export->link.sent_bytes - export->confirmed_bytes;
}
