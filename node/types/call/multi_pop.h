/* The arguments of LMPOP and ZMPOP: "numkeys key [key ...] END [COUNT count]". */
#pragma once

#include "node/types/call/call.h"

struct multi_pop {
    struct block block; /* its keys */
    size_t end;         /* which of the two names was given */
    int64_t count;
};

bool multi_pop_parse(struct call *call, size_t position, enum value_type type,
                     const char *const end_names[2], struct multi_pop *request);
