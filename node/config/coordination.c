#include "node/config/coordination.h"

#include <ctype.h>

#define URLS_MAX 16
#define HOST_MAX 253
#define SAFE_NAME_MAX 128

const struct implied_default coordinated_defaults[IMPLIED_DEFAULT_COUNT] = {
    {"replica-reads", "fresh"},
    {"replica-writes", "forward"},
};

static bool is_safe_name(struct slice name, size_t len_max)
{
    for (size_t i = 0; i < name.len; i++) {
        char c = name.data[i];
        if (!isalnum((unsigned char)c) && c != '-' && c != '_' && c != '.')
            return false;
    }
    return name.len > 0 && name.len <= len_max;
}

static bool is_host(struct slice host)
{
    if (host.len < 2 || host.data[0] != '[' || host.data[host.len - 1] != ']')
        return is_safe_name(host, HOST_MAX);
    for (size_t i = 1; i < host.len - 1; i++)
        if (!isxdigit((unsigned char)host.data[i]) && host.data[i] != ':' && host.data[i] != '.')
            return false;
    return memchr(host.data, ':', host.len) != NULL;
}

static bool skip_scheme(struct slice *url, const char *scheme)
{
    size_t len = strlen(scheme);
    if (url->len < len || strncasecmp(url->data, scheme, len) != 0)
        return false;
    *url = slice_after(*url, len);
    return true;
}

/* Appends the URL in lower case and without a last slash. Returns what is wrong with it, or NULL.
 */
static const char *append_url(struct buffer *urls, struct slice url)
{
    if (memchr(url.data, '@', url.len) != NULL)
        return "has a user or a password; give those as coordinator-user and coordinator-password";
    if (url.len > 0 && url.data[url.len - 1] == '/' && !slice_is(url, "http://") &&
        !slice_is(url, "https://"))
        url.len--;
    struct slice host = url;
    if (!skip_scheme(&host, "http://") && !skip_scheme(&host, "https://"))
        return "must start with http:// or https://, as in http://10.0.0.1:2379";
    if (memchr(host.data, '/', host.len) != NULL || memchr(host.data, '?', host.len) != NULL)
        return "has a path; give only the scheme, the host and the port";
    const char *colon = memrchr(host.data, ':', host.len);
    if (colon == NULL || host.data[host.len - 1] == ']')
        return host.len > 0 ? "has no port; etcd's usual one is 2379" : "has no host";
    int64_t port;
    if (!value_read_integer(slice_after(host, (size_t)(colon + 1 - host.data)), 1, 65535, &port))
        return "has a port that is not a number from 1 to 65535";
    host.len = (size_t)(colon - host.data);
    if (!is_host(host))
        return "has no valid host name or address; an IPv6 address goes in brackets";
    for (size_t i = 0; i < url.len; i++)
        buffer_append_byte(urls, (char)tolower((unsigned char)url.data[i]));
    return NULL;
}

/* The cause gives the URL's place and not its text, which may hold a password. */
static bool append_urls(const struct value_input *input, struct slice word, struct buffer *urls,
                        size_t *count)
{
    if (word.len > 0 && word.data[0] == '#')
        return value_refuse(input, "a comment needs a line of its own");
    while (word.len > 0) {
        const char *comma = memchr(word.data, ',', word.len);
        struct slice url = {word.data, comma != NULL ? (size_t)(comma - word.data) : word.len};
        word = slice_after(word, url.len + (comma != NULL));
        if (url.len == 0)
            continue;
        if (++*count > URLS_MAX)
            return value_refuse(input, "at most %d URLs are allowed", URLS_MAX);
        if (urls->len > 0)
            buffer_append_byte(urls, ',');
        size_t start = urls->len;
        const char *fault = append_url(urls, url);
        if (fault != NULL)
            return value_refuse(input, "URL %zu %s", *count, fault);
        if (strncmp(urls->data, urls->data + start, strlen("https")) != 0)
            return value_refuse(input, "the URLs must be all http:// or all https://");
    }
    return true;
}

static bool parse_urls(const struct value_input *input, void *field)
{
    struct buffer urls = {0};
    size_t count = 0;
    bool valid = true;
    for (size_t i = 0; valid && i < input->count; i++)
        valid = append_urls(input, input->words[i], &urls, &count);
    if (valid && count == 0 && input->count > 0 && input->words[0].len > 0)
        valid = value_refuse(input, "expected etcd's client URLs, such as http://10.0.0.1:2379");
    valid = valid && value_replace_text(input, buffer_slice(&urls), field);
    buffer_free(&urls);
    return valid;
}

/* Without slashes, no cluster's keys can lie among another's. */
static bool parse_safe_name(const struct value_input *input, void *field)
{
    if (!is_safe_name(input->words[0], SAFE_NAME_MAX))
        return value_refuse(input, "a name is 1 to %d letters, digits, '-', '_' and '.'",
                            SAFE_NAME_MAX);
    return value_replace_text(input, input->words[0], field);
}

const struct value_kind kind_urls = {parse_urls, value_format_text, value_release_text, true};
const struct value_kind kind_safe_name = {parse_safe_name, value_format_text, value_release_text,
                                          false};

static const char *find_conflict(const struct config *config)
{
    if (config->cluster_enabled && !config_is_coordinated(config))
        return "cluster-enabled yes needs a coordinator: lapse keeps a cluster's slots in etcd";
    if (config_is_coordinated(config) && config->replicaof.host[0] != '\0')
        return "replicaof can't be used with coordinator, which decides who is the primary; "
               "remove replicaof";
    return NULL;
}

bool coordination_settle(struct config *config, struct buffer *error)
{
    const char *conflict = find_conflict(config);
    if (conflict != NULL) {
        buffer_printf(error, "%s", conflict);
        return false;
    }
    for (size_t i = 0; config_is_coordinated(config) && i < IMPLIED_DEFAULT_COUNT; i++) {
        const struct directive *directive = directive_find(slice_of(coordinated_defaults[i].name));
        struct slice value = slice_of(coordinated_defaults[i].value);
        struct directive_state *state = directive_state(config, directive);
        if (!state->given) {
            directive_assign(config, (struct value_input){directive, &value, 1, false, error});
            state->is_left_to_file = true;
        }
    }
    return true;
}

const char *coordination_refusal(const struct config *config, const struct directive *directive,
                                 struct slice value)
{
    if (directive->kind == &kind_urls && memchr(value.data, ':', value.len) == NULL)
        return "a running node can't do without its coordinator; give etcd's client URLs, or "
               "restart it without any";
    if (directive->kind != &kind_safe_name)
        return NULL;
    const char *present = *(char *const *)((const char *)config + directive->offset);
    return slice_equal(value, slice_of(present)) ? NULL
                                                 : "it can't change once there is a coordinator";
}
