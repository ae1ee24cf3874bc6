#include "node/admin/settings/acl_file.h"

#include "node/admin/common/internal.h"
#include "node/config/text_file.h"
#include "node/config/users.h"
#include "proto/memory.h"

#include <ctype.h>
#include <errno.h>

/* An aclfile has no quoting: a quote is part of its word. */
static void split_at_spaces(struct slice line, struct buffer *words)
{
    words->len = 0;
    for (size_t start = 0, end = 0; start < line.len; start = ++end) {
        while (end < line.len && !isspace((unsigned char)line.data[end]))
            end++;
        if (end > start)
            *BUFFER_PUSH(words, struct slice) = (struct slice){line.data + start, end - start};
    }
}

/* The words are a name and its rules. */
static bool stage_user(struct acl *staged, bool *has_default, const struct slice *words,
                       size_t count, struct buffer *error)
{
    const char *refusal = count > 0 ? acl_refuse_name(words[0]) : "The user has no name";
    if (refusal != NULL) {
        buffer_printf(error, "%s", refusal);
        return false;
    }
    const struct acl_user *known = acl_find_user(staged, words[0]);
    if (known != NULL && (known != staged->default_user || *has_default)) {
        buffer_printf(error, "Duplicate user '%s' found", known->name);
        return false;
    }
    *has_default |= known != NULL;
    struct acl_vocabulary vocabulary = acl_vocabulary(staged);
    struct acl_user *user = acl_user_create(words[0], &vocabulary);
    bool valid = acl_user_apply(user, &vocabulary, words + 1, count - 1, error);
    acl_put_user(staged, user);
    return valid;
}

/* Frees staged. */
static bool adopt_if(bool valid, struct acl *acl, struct acl *staged)
{
    for (size_t i = acl_user_count(acl); valid && i-- > 0;) {
        if (acl_find_user(staged, slice_of(acl_users(acl)[i]->name)) == NULL)
            acl_delete_user(acl, acl_users(acl)[i]);
    }
    for (size_t i = 0; valid && i < acl_user_count(staged); i++)
        acl_put_user(acl, acl_user_copy(acl_users(staged)[i]));
    acl_destroy(staged);
    return valid;
}

static bool load_text(struct acl *acl, const char *path, struct slice text, struct buffer *error)
{
    struct acl *staged = acl_create(acl->clients, acl->commands);
    struct buffer words = {0};
    struct buffer cause = {0};
    bool has_default = false;
    size_t number = 0;
    for (struct slice line; cause.len == 0 && text_next_line(&text, &line);) {
        number++;
        split_at_spaces(line, &words);
        const struct slice *items = BUFFER_ITEMS(&words, struct slice);
        if (words.len == 0 || text_line_is_blank(line))
            continue;
        if (slice_is(items[0], "user"))
            stage_user(staged, &has_default, items + 1, BUFFER_COUNT(&words, struct slice) - 1,
                       &cause);
        else
            buffer_printf(&cause, "The line must start with the word user");
    }
    bool valid = cause.len == 0;
    if (!valid)
        buffer_printf(error, "%s:%zu: %.*s", path, number, SLICE_FORMAT(cause));
    buffer_free(&cause);
    buffer_free(&words);
    /* Otherwise a file that is cut short would open the server to everyone. */
    if (!has_default)
        acl_put_user(staged, acl_user_copy(acl->default_user));
    return adopt_if(valid, acl, staged);
}

bool acl_file_load(struct acl *acl, struct buffer *error)
{
    const char *path = acl->clients->config->aclfile;
    struct buffer text = {0};
    bool valid = text_file_read(path, &text);
    if (valid)
        valid = load_text(acl, path, buffer_slice(&text), error);
    else
        buffer_printf(error, "Error loading ACLs, opening file '%s': %s", path, strerror(errno));
    buffer_free(&text);
    return valid;
}

bool acl_file_save(const struct acl *acl, struct buffer *error)
{
    const char *path = acl->clients->config->aclfile;
    struct buffer text = {0};
    for (size_t i = 0; i < acl_user_count(acl); i++) {
        buffer_append(&text, SLICE("user "));
        acl_user_describe(acl_users(acl)[i], &text);
        buffer_append_byte(&text, '\n');
    }
    bool saved = text_file_replace(path, buffer_slice(&text));
    if (!saved)
        buffer_printf(error, "Cannot write %s: %s", path, strerror(errno));
    buffer_free(&text);
    return saved;
}

/* Adds the users of one source, in place of those of the same names. */
static bool stage_config_users(struct acl *staged, enum user_source source, struct buffer *error)
{
    const struct buffer *lines = &staged->clients->config->users;
    struct acl *found = acl_create(staged->clients, staged->commands);
    struct buffer cause = {0};
    bool has_default = false;
    bool valid = true;
    for (size_t i = 0; valid && i < BUFFER_COUNT(lines, struct config_user); i++) {
        const struct config_user *line = &BUFFER_ITEMS(lines, struct config_user)[i];
        if (line->source != source)
            continue;
        struct text_words words = {0};
        text_split(&words, slice_of(line->rules));
        valid = stage_user(found, &has_default, words.items, words.count, &cause);
        if (!valid)
            buffer_printf(error, "%s: %.*s", line->origin, SLICE_FORMAT(cause));
        text_words_free(&words);
    }
    for (size_t i = 0; i < acl_user_count(found); i++) {
        if (has_default || acl_users(found)[i] != found->default_user)
            acl_put_user(staged, acl_user_copy(acl_users(found)[i]));
    }
    buffer_free(&cause);
    acl_destroy(found);
    return valid;
}

bool admin_load_users(struct admin *admin, struct buffer *error)
{
    const struct config *config = admin->config;
    struct acl *acl = admin->engine->acl;
    if (config->aclfile[0] == '\0') {
        struct acl *staged = acl_create(acl->clients, acl->commands);
        return adopt_if(stage_config_users(staged, USER_INCLUDED, error) &&
                            stage_config_users(staged, USER_IN_FILE, error) &&
                            stage_config_users(staged, USER_GIVEN_AT_START, error),
                        acl, staged);
    }
    if (config->users.len == 0)
        return acl_file_load(acl, error);
    buffer_printf(error, "%s: users come from `user` lines or from an aclfile, not from both",
                  BUFFER_ITEMS(&config->users, struct config_user)->origin);
    return false;
}

/* Unless `known`, which may be NULL, is the same already. */
static void declare_user(struct config *config, const struct acl_user *user,
                         const struct acl_user *known)
{
    struct buffer text = {0};
    struct buffer known_text = {0};
    struct buffer words = {0};
    acl_user_describe(user, &text);
    if (known != NULL)
        acl_user_describe(known, &known_text);
    split_at_spaces(buffer_slice(&text), &words);
    if (!slice_equal(buffer_slice(&text), buffer_slice(&known_text)))
        config_add_user(config, BUFFER_ITEMS(&words, struct slice),
                        BUFFER_COUNT(&words, struct slice), USER_IN_FILE, "CONFIG REWRITE");
    buffer_free(&words);
    buffer_free(&known_text);
    buffer_free(&text);
}

void acl_file_update_config(const struct acl *acl, struct config *config)
{
    if (config->aclfile[0] != '\0')
        return;
    config_drop_users(config, USER_IN_FILE);
    /* A needless line would overrule a later edit of requirepass or of an included file. */
    struct acl *implied = acl_create(acl->clients, acl->commands);
    struct buffer no_error = {0};
    stage_config_users(implied, USER_INCLUDED, &no_error);
    for (size_t i = 0; i < acl_user_count(acl); i++) {
        const struct acl_user *user = acl_users(acl)[i];
        declare_user(config, user, acl_find_user(implied, slice_of(user->name)));
    }
    /* A deleted user that an included file brings back must have no right. */
    for (size_t i = 0; i < acl_user_count(implied); i++) {
        struct slice words[] = {slice_of(acl_users(implied)[i]->name), SLICE("off")};
        if (acl_find_user(acl, words[0]) == NULL)
            config_add_user(config, words, COUNT_OF(words), USER_IN_FILE, "CONFIG REWRITE");
    }
    buffer_free(&no_error);
    acl_destroy(implied);
}
