#include "node/access/user.h"

#include "proto/memory.h"

#include <openssl/crypto.h>
#include <openssl/sha.h>

static void drop_selectors(struct acl_user *user, size_t kept)
{
    for (size_t i = kept; i < acl_user_selector_count(user); i++)
        acl_selector_free(&acl_user_selectors(user)[i]);
    user->selectors.len = kept * sizeof(struct acl_selector);
}

static void reset(struct acl_user *user, const struct acl_vocabulary *vocabulary)
{
    user->enabled = user->no_password = user->skips_sanitizing = false;
    user->passwords.len = 0;
    drop_selectors(user, 0);
    *BUFFER_PUSH(&user->selectors, struct acl_selector) = acl_selector_make(vocabulary);
}

struct acl_user *acl_user_create(struct slice name, const struct acl_vocabulary *vocabulary)
{
    struct acl_user *user = memory_zeroed(1, sizeof *user);
    user->name = memory_copy_text(name);
    reset(user, vocabulary);
    return user;
}

struct acl_user *acl_user_copy(const struct acl_user *user)
{
    struct acl_user *copy = memory_allocate(sizeof *copy);
    *copy = *user;
    copy->name = memory_copy_text(slice_of(user->name));
    copy->passwords = copy->selectors = (struct buffer){0};
    buffer_append(&copy->passwords, buffer_slice(&user->passwords));
    for (size_t i = 0; i < acl_user_selector_count(user); i++)
        *BUFFER_PUSH(&copy->selectors, struct acl_selector) =
            acl_selector_copy(&acl_user_selectors(user)[i]);
    return copy;
}

void acl_user_destroy(struct acl_user *user)
{
    drop_selectors(user, 0);
    buffer_free(&user->selectors);
    buffer_free(&user->passwords);
    free(user->name);
    free(user);
}

static struct password_hash hash_of(struct slice password)
{
    struct password_hash hash;
    SHA256((const unsigned char *)password.data, password.len, hash.bytes);
    return hash;
}

static bool parse_hash(struct slice text, struct password_hash *hash)
{
    char *digits = memory_copy_text(text);
    bool valid = text.len == 2 * sizeof hash->bytes &&
                 strspn(digits, "0123456789abcdef") == text.len &&
                 OPENSSL_hexstr2buf_ex(hash->bytes, sizeof hash->bytes, NULL, digits, '\0') == 1;
    free(digits);
    return valid;
}

static struct password_hash *find_password(const struct acl_user *user, struct password_hash hash)
{
    struct password_hash *known = BUFFER_ITEMS(&user->passwords, struct password_hash);
    struct password_hash *found = NULL;
    for (size_t i = 0; i < BUFFER_COUNT(&user->passwords, struct password_hash); i++)
        if (CRYPTO_memcmp(known[i].bytes, hash.bytes, sizeof hash.bytes) == 0)
            found = &known[i];
    return found;
}

bool acl_user_accepts(const struct acl_user *user, struct slice password)
{
    struct password_hash hash = hash_of(password);
    return user != NULL && (find_password(user, hash) != NULL || user->no_password) &&
           user->enabled;
}

void acl_user_set_password(struct acl_user *user, struct slice password)
{
    user->passwords.len = 0;
    user->no_password = password.len == 0;
    if (password.len > 0)
        *BUFFER_PUSH(&user->passwords, struct password_hash) = hash_of(password);
}

static bool is_password_rule(struct slice rule)
{
    return rule.len > 0 && rule.data[0] != '\0' && strchr("><#!", rule.data[0]) != NULL;
}

static const char *apply_password(struct acl_user *user, struct slice rule)
{
    char sign = rule.data[0];
    struct password_hash hash = hash_of(slice_after(rule, 1));
    if ((sign == '#' || sign == '!') && !parse_hash(slice_after(rule, 1), &hash))
        return "The password hash must be exactly 64 characters and contain only lowercase "
               "hexadecimal characters";
    struct password_hash *known = find_password(user, hash);
    if (sign == '>' || sign == '#') {
        if (known == NULL)
            *BUFFER_PUSH(&user->passwords, struct password_hash) = hash;
        user->no_password = false;
    } else if (known != NULL) {
        user->passwords.len -= sizeof hash;
        memmove(known, known + 1,
                (size_t)(user->passwords.data + user->passwords.len - (char *)known));
    } else {
        return "The password you are trying to remove from the user does not exist";
    }
    return NULL;
}

static const char *add_selector(struct acl_user *user, const struct acl_vocabulary *vocabulary,
                                struct slice rules)
{
    struct acl_selector *selector = BUFFER_PUSH(&user->selectors, struct acl_selector);
    *selector = acl_selector_make(vocabulary);
    const char *refusal = NULL;
    while (refusal == NULL && rules.len > 0) {
        const char *space = memchr(rules.data, ' ', rules.len);
        size_t len = space != NULL ? (size_t)(space - rules.data) : rules.len;
        /* Saved and read again, such a rule would end its selector early. */
        if (len > 0 && rules.data[len - 1] == ')')
            return "A rule in a selector cannot end with ')'. In a pattern, write [)]";
        refusal = acl_selector_apply(selector, vocabulary, (struct slice){rules.data, len});
        rules = slice_after(rules, len + (space != NULL));
    }
    return refusal;
}

static const char *apply_rule(struct acl_user *user, const struct acl_vocabulary *vocabulary,
                              struct slice rule)
{
    if (slice_is(rule, "on") || slice_is(rule, "off")) {
        user->enabled = slice_is(rule, "on");
    } else if (slice_is(rule, "nopass") || slice_is(rule, "resetpass")) {
        user->no_password = slice_is(rule, "nopass");
        user->passwords.len = 0;
    } else if (slice_is(rule, "sanitize-payload") || slice_is(rule, "skip-sanitize-payload")) {
        user->skips_sanitizing = slice_is(rule, "skip-sanitize-payload");
    } else if (slice_is(rule, "clearselectors")) {
        drop_selectors(user, 1);
    } else if (slice_is(rule, "reset")) {
        reset(user, vocabulary);
    } else if (is_password_rule(rule)) {
        return apply_password(user, rule);
    } else if (rule.len > 1 && rule.data[0] == '(') {
        return add_selector(user, vocabulary, (struct slice){rule.data + 1, rule.len - 2});
    } else {
        return acl_selector_apply(acl_user_selectors(user), vocabulary, rule);
    }
    return NULL;
}

/* Joins the words of one rule. Returns how many it has, or 0 if a selector is not closed. */
static size_t take_rule(const struct slice *words, size_t count, struct buffer *rule)
{
    rule->len = 0;
    for (size_t i = 0; i < count; i++) {
        buffer_append(rule, words[i]);
        if (rule->len == 0 || rule->data[0] != '(' || rule->data[rule->len - 1] == ')')
            return i + 1;
        buffer_append_byte(rule, ' ');
    }
    return 0;
}

/* How much of a rule can be shown. A password may also stand inside quotes or a selector. */
static size_t public_len(struct slice rule)
{
    if (is_password_rule(rule))
        return 1;
    size_t len = 0;
    while (len < rule.len && rule.data[len] != '>' && rule.data[len] != '<')
        len++;
    return len < rule.len ? len + 1 : len;
}

static void quote_rule(struct buffer *error, struct slice rule)
{
    size_t len = public_len(rule);
    buffer_printf(error, "'%.*s%s'", (int)len, rule.data, len < rule.len ? "..." : "");
}

bool acl_user_apply(struct acl_user *user, const struct acl_vocabulary *vocabulary,
                    const struct slice *rules, size_t count, struct buffer *error)
{
    struct buffer rule = {0};
    size_t next = 0;
    while (next < count) {
        size_t taken = take_rule(rules + next, count - next, &rule);
        if (taken == 0) {
            buffer_printf(error, "Unmatched parenthesis in acl selector starting at ");
            quote_rule(error, rules[next]);
            buffer_printf(error, ".");
            break;
        }
        struct slice text = buffer_slice(&rule);
        const char *refusal = apply_rule(user, vocabulary, text);
        if (refusal != NULL) {
            buffer_printf(error, "Error in ACL SETUSER modifier ");
            quote_rule(error, text);
            buffer_printf(error, ": %s", refusal);
            break;
        }
        next += taken;
    }
    buffer_free(&rule);
    for (size_t i = 0; i < acl_user_selector_count(user); i++)
        acl_selector_finish(&acl_user_selectors(user)[i]);
    user->unrestricted = acl_selector_is_unrestricted(acl_user_selectors(user));
    return next == count;
}

void acl_describe_hash(const struct password_hash *hash, struct buffer *text)
{
    for (size_t i = 0; i < sizeof hash->bytes; i++)
        buffer_printf(text, "%02x", hash->bytes[i]);
}

static void describe_selector(const struct acl_selector *selector, struct buffer *text)
{
    acl_describe_keys(selector, text);
    if (selector->all_keys || selector->keys.len > 0)
        buffer_append_byte(text, ' ');
    if (!selector->all_channels)
        buffer_printf(text, "resetchannels%s", selector->channels.len > 0 ? " " : "");
    acl_describe_channels(selector, text);
    buffer_append_byte(text, ' ');
    /* Only Valkey knows `alldbs`, and Redis should be able to read the file. */
    if (!selector->all_databases) {
        acl_describe_databases(selector, text);
        buffer_printf(text, "%s ", selector->databases.len > 0 ? "" : "resetdbs");
    }
    acl_describe_commands(selector, text);
}

void acl_user_describe(const struct acl_user *user, struct buffer *text)
{
    buffer_printf(text, "%s %s%s %ssanitize-payload ", user->name, user->enabled ? "on" : "off",
                  user->no_password ? " nopass" : "", user->skips_sanitizing ? "skip-" : "");
    for (size_t i = 0; i < BUFFER_COUNT(&user->passwords, struct password_hash); i++) {
        buffer_append_byte(text, '#');
        acl_describe_hash(&BUFFER_ITEMS(&user->passwords, struct password_hash)[i], text);
        buffer_append_byte(text, ' ');
    }
    describe_selector(acl_user_selectors(user), text);
    for (size_t i = 1; i < acl_user_selector_count(user); i++) {
        buffer_append(text, SLICE(" ("));
        describe_selector(&acl_user_selectors(user)[i], text);
        buffer_append_byte(text, ')');
    }
}
