#include "node/clients/auth/acl.h"

#include "node/clients/auth/acl_log.h"
#include "node/clients/client/interest.h"
#include "proto/memory.h"

#include <ctype.h>

struct acl *acl_create(struct clients *clients, struct command_table *commands)
{
    struct acl *acl = memory_zeroed(1, sizeof *acl);
    acl->clients = clients;
    acl->commands = commands;
    acl->log = acl_log_create();
    acl->default_user = acl_make_default_user(acl);
    acl->nobody = acl_user_create(SLICE(""), &(struct acl_vocabulary){0});
    *BUFFER_PUSH(&acl->users, struct acl_user *) = acl->default_user;
    return acl;
}

void acl_destroy(struct acl *acl)
{
    for (size_t i = 0; i < acl_user_count(acl); i++)
        acl_user_destroy(acl_users(acl)[i]);
    buffer_free(&acl->users);
    acl_user_destroy(acl->nobody);
    acl_log_destroy(acl->log);
    free(acl);
}

struct acl_vocabulary acl_vocabulary(const struct acl *acl)
{
    return (struct acl_vocabulary){acl->commands,
                                   acl->clients->config->acl_pubsub_default == PUBSUB_ALL_CHANNELS};
}

struct acl_user *acl_make_default_user(const struct acl *acl)
{
    const struct slice rules[] = {SLICE("on"), SLICE("~*"), SLICE("&*"), SLICE("+@all")};
    struct acl_vocabulary vocabulary = acl_vocabulary(acl);
    struct acl_user *user = acl_user_create(SLICE("default"), &vocabulary);
    acl_user_apply(user, &vocabulary, rules, COUNT_OF(rules), NULL);
    acl_user_set_password(user, slice_of(acl->clients->config->requirepass));
    return user;
}

/* Where a user of that name is, or would go. */
static size_t place_of(const struct acl *acl, struct slice name)
{
    size_t low = 0;
    for (size_t high = acl_user_count(acl); low < high;) {
        size_t middle = low + (high - low) / 2;
        if (slice_compare(slice_of(acl_users(acl)[middle]->name), name) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

struct acl_user *acl_find_user(const struct acl *acl, struct slice name)
{
    size_t place = place_of(acl, name);
    if (place == acl_user_count(acl) || !slice_equal(slice_of(acl_users(acl)[place]->name), name))
        return NULL;
    return acl_users(acl)[place];
}

const char *acl_refuse_name(struct slice name)
{
    for (size_t i = 0; i < name.len; i++)
        if (name.data[i] == '\0' || isspace((unsigned char)name.data[i]))
            return "Usernames can't contain spaces or null characters";
    return name.len == 0 ? "Usernames can't be empty" : NULL;
}

static bool may_stay_subscribed(const struct client *client)
{
    for (int kind = 0; kind < CHANNEL_KINDS; kind++) {
        const struct interest *each = TAILQ_FIRST(&client->channels[kind].items);
        for (size_t left = client->channels[kind].count; left > 0; left--) {
            if (!acl_may_use_channel(client->user, topic_name(each->topic),
                                     kind == CHANNEL_PATTERN))
                return false;
            each = TAILQ_NEXT(each, in_client);
        }
    }
    return true;
}

void acl_put_user(struct acl *acl, struct acl_user *user)
{
    struct slice name = slice_of(user->name);
    struct acl_user *known = acl_find_user(acl, name);
    if (known == NULL) {
        buffer_insert(&acl->users, place_of(acl, name) * sizeof(void *),
                      (struct slice){(const char *)&user, sizeof(void *)});
        return;
    }
    struct acl_user old = *known;
    *known = *user;
    *user = old;
    acl_user_destroy(user);
    struct client *client;
    TAILQ_FOREACH (client, &acl->clients->all, in_all)
        if (client->user == known && !may_stay_subscribed(client))
            client_kill(client);
}

void acl_delete_user(struct acl *acl, struct acl_user *user)
{
    if (acl->before_delete != NULL)
        acl->before_delete(acl->before_delete_context, user);
    struct client *client;
    TAILQ_FOREACH (client, &acl->clients->all, in_all) {
        if (client->user == user) {
            client->user = acl->nobody;
            client_kill(client);
        }
    }
    struct acl_user **place = acl_users(acl) + place_of(acl, slice_of(user->name));
    acl->users.len -= sizeof(void *);
    memmove((void *)place, (void *)(place + 1),
            (size_t)(acl->users.data + acl->users.len - (char *)place));
    acl_user_destroy(user);
}

bool acl_log_in(struct acl *acl, struct call *call, struct slice name, struct slice password)
{
    struct acl_user *user = acl_find_user(acl, name);
    if (!acl_user_accepts(user, password)) {
        acl->denial_counts[DENIED_AUTH]++;
        acl_log_add(acl->log, call, DENIED_AUTH, name, call->argv[0]);
        return call_fail(call, "WRONGPASS invalid username-password pair or user is disabled.");
    }
    client_log_in(call->client, user, password);
    return true;
}

bool acl_deny(struct acl *acl, struct call *call, struct acl_denial denial)
{
    static const char *const changed_rules[] = {
        [DENIED_DATABASE] = "access the database",
        [DENIED_COMMAND] = "execute the command or subcommand",
        [DENIED_KEY] = "touch the specified keys",
        [DENIED_CHANNEL] = "access one of the channels used as arguments",
    };
    const char *user_name = call->client->user->name;
    const char *command_name = call->command->full_name;
    acl->denial_counts[denial.reason]++;
    acl_log_add(acl->log, call, denial.reason, slice_of(user_name),
                denial.position > 0 ? call->argv[denial.position] : slice_of(command_name));

    const char *start = call->origin == ORIGIN_SCRIPT ? "ERR ACL failure in script:" : "NOPERM";
    if (call->origin == ORIGIN_TRANSACTION)
        reply_errorf(call->reply,
                     "NOPERM ACLs rules changed between the moment the transaction was accumulated "
                     "and the EXEC call. This command is no longer allowed for the following "
                     "reason: no permission to %s",
                     changed_rules[denial.reason]);
    else if (denial.reason == DENIED_COMMAND)
        reply_errorf(call->reply, "%s User %s has no permissions to run the '%s' command", start,
                     user_name, command_name);
    else if (denial.reason == DENIED_DATABASE)
        reply_errorf(call->reply, "%s No permissions to access database", start);
    else
        reply_errorf(call->reply, "%s No permissions to access a %s", start,
                     denial.reason == DENIED_KEY ? "key" : "channel");
    return false;
}
