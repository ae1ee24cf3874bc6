/* What an order is made of. Each file here has the verbs of one kind. */
#pragma once

#include "tools/lab/cluster/lab.h"

#define CLIENT_PREFIX "client:"

struct order {
    const struct verb *verb;
    char text[400];                   /* its words, with spaces between them */
    char node[16];                    /* empty if not given */
    char client[CLIENT_NAME_MAX + 1]; /* given in place of a node */
    char word[160];
    int64_t numbers[3];
};

struct request {
    struct lab *lab;
    const struct order *order;
    uint64_t nodes;    /* a mask of those that the order names; 0 if none */
    struct node *node; /* for a verb that runs FOR_EACH: one of them; else the only one, or NULL */
    const char *whom;  /* the name of that node, or else the order's own word */
    struct failure *failure;
};

enum verb_flags {
    TAKES_NODE = 1 << 0,   /* as its first operand */
    TAKES_CLIENT = 1 << 1, /* there too */
    TAKES_GROUP = 1 << 2,  /* `all` and `etcd` */
    FOR_EACH = 1 << 3,
    SUITS_SENTINELS = 1 << 4,
    SUITS_ETCD = 1 << 5,
    NEEDS_PROCESS = 1 << 6,
    NEEDS_RELAY = 1 << 7,
    AWAITS_REPLICAS = 1 << 8, /* afterwards, as catch_up_await does */
    ENDS_PROCESS = 1 << 9,    /* a primary is replaced once all that are named have ended */
};

struct verb {
    const char *name; /* NULL ends a table */
    const char *operands;
    size_t least, most;
    unsigned flags;
    /* Reads the operands after the node, if any are given. */
    bool (*parse)(struct order *order, const char *const *words, size_t count,
                  struct failure *failure);
    bool (*run)(const struct request *request);
    const char *help;
};

extern const struct verb process_verbs[], link_verbs[], client_verbs[], heal_verbs[], clock_verbs[],
    role_verbs[];

/* Reads a duration into numbers[0]. */
bool verb_parse_length(struct order *order, const char *const *words, size_t count,
                       struct failure *failure);
/* Keeps the word in `word`. */
bool verb_parse_word(struct order *order, const char *const *words, size_t count,
                     struct failure *failure);
/* Puts changed faults into effect. */
void verb_review_faults(struct lab *lab);

static inline bool request_names(const struct request *request, const struct node *node)
{
    return (request->nodes & node->faults.self) != 0;
}
