/* Who a client is, and what it may do. */
#pragma once

#include "node/access/check.h"
#include "node/clients/client/client.h"
#include "node/types/call/call.h"

/* A user keeps its address for as long as its name exists, so clients point to it. */
struct acl {
    struct clients *clients;
    struct command_table *commands;
    struct acl_user *default_user;
    struct acl_user *nobody; /* has no right: for a client whose user is deleted under it */
    struct buffer users;     /* struct acl_user *, in order of name */
    struct acl_log *log;
    /* Optional. Ends the user's connections that are no longer clients. */
    void (*before_delete)(void *context, const struct acl_user *user);
    void *before_delete_context;
    uint64_t denial_counts[DENIED_REASON_COUNT];
};

/* With only the default user. */
struct acl *acl_create(struct clients *clients, struct command_table *commands);
void acl_destroy(struct acl *acl);

static inline struct acl_user **acl_users(const struct acl *acl)
{
    return BUFFER_ITEMS(&acl->users, struct acl_user *);
}

static inline size_t acl_user_count(const struct acl *acl)
{
    return BUFFER_COUNT(&acl->users, struct acl_user *);
}

struct acl_vocabulary acl_vocabulary(const struct acl *acl);
/* The default user as it is before any rule, with the password of requirepass. */
struct acl_user *acl_make_default_user(const struct acl *acl);
struct acl_user *acl_find_user(const struct acl *acl, struct slice name);
/* Why nobody can have this name, or NULL. */
const char *acl_refuse_name(struct slice name);
/* Takes the user, in place of any of that name. Subscribers that lose a channel are closed. */
void acl_put_user(struct acl *acl, struct acl_user *user);
/* Not the default user. Its clients are closed. */
void acl_delete_user(struct acl *acl, struct acl_user *user);

/* Replies only with an error. */
bool acl_log_in(struct acl *acl, struct call *call, struct slice name, struct slice password);

/* Logs the denial and replies in the words that fit call->origin. Returns false. */
bool acl_deny(struct acl *acl, struct call *call, struct acl_denial denial);

static inline bool acl_admit(struct acl *acl, struct call *call)
{
    const struct acl_user *user = call->client->user;
    if (__builtin_expect(user->unrestricted, 1))
        return true;
    const struct transaction *transaction = &call->client->transaction;
    bool is_queued = transaction->open && call->origin == ORIGIN_CLIENT;
    struct acl_denial denial =
        acl_check(user, call->command, is_queued ? transaction->database : call->database,
                  call->argv, call->argc);
    return denial.reason == DENIED_NOTHING || acl_deny(acl, call, denial);
}
