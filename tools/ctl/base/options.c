#include "tools/ctl/base/options.h"

#include "proto/memory.h"
#include "proto/number.h"
#include "tools/common/duration.h"
#include "tools/common/text.h"

#include <curl/curl.h>
#include <stdio.h>

enum {
    DEFAULT_PORT = 6379,
    DEFAULT_TIMEOUT_MS = 1000,
    DEFAULT_WAIT_MS = 60 * 1000,
    TIMEOUT_MAX_SECONDS = 86400,
};

static const char *const VERB_OPTIONS[] = {"--shard", "--yes", "--dry-run", "--strict"};

const char *options_name_of(unsigned verb_options)
{
    return VERB_OPTIONS[__builtin_ctz(verb_options)];
}

static bool set_host(struct endpoint *endpoint, struct slice host)
{
    if (host.len > 2 && host.data[0] == '[' && host.data[host.len - 1] == ']')
        host = (struct slice){host.data + 1, host.len - 2};
    if (host.len == 0 || host.len >= sizeof endpoint->host)
        return false;
    *slice_copy_to(endpoint->host, host) = '\0';
    return true;
}

bool endpoint_parse(struct slice text, struct endpoint *endpoint)
{
    struct slice host;
    endpoint->socket = NULL;
    return member_name_split(text, &host, &endpoint->port) && set_host(endpoint, host);
}

static void replace_text(char **field, const char *text)
{
    free(*field);
    *field = memory_copy_text(slice_of(text));
}

/* Each of these returns NULL, or what the option takes. */

static const char *take_host(struct options *options, const char *value)
{
    return set_host(&options->endpoint, slice_of(value)) ? NULL : "a name or an address";
}

static const char *take_port(struct options *options, const char *value)
{
    int64_t port;
    if (!text_to_integer(value, &port) || port < 1 || port > UINT16_MAX)
        return "a port from 1 to 65535";
    options->endpoint.port = (int)port;
    return NULL;
}

static const char *take_user(struct options *options, const char *value)
{
    replace_text(&options->user, value);
    return NULL;
}

static const char *take_password(struct options *options, const char *value)
{
    replace_text(&options->password, value);
    return NULL;
}

static const char *take_timeout(struct options *options, const char *value)
{
    double seconds;
    if (!number_parse_double(slice_of(value), &seconds) || seconds < 0.001 ||
        seconds > TIMEOUT_MAX_SECONDS)
        return "a number of seconds from 0.001 to 86400";
    options->timeout_ms = (int64_t)(seconds * 1000);
    return NULL;
}

static const char *take_wait(struct options *options, const char *value)
{
    struct failure failure;
    return duration_parse(value, &options->wait_ms, &failure) && options->wait_ms > 0
               ? NULL
               : "a duration, such as 30s or 5m";
}

static const char *take_url(struct options *options, const char *value)
{
    static const CURLUPart NAMES[] = {CURLUPART_SCHEME, CURLUPART_HOST, CURLUPART_PORT,
                                      CURLUPART_USER, CURLUPART_PASSWORD};
    char *parts[COUNT_OF(NAMES)] = {0};
    CURLU *url = curl_url();
    if (curl_url_set(url, CURLUPART_URL, value, CURLU_NON_SUPPORT_SCHEME) == CURLUE_OK) {
        for (size_t i = 0; i < COUNT_OF(NAMES); i++)
            curl_url_get(url, NAMES[i], &parts[i], i >= 3 ? CURLU_URLDECODE : 0);
    }
    struct slice scheme = slice_of(parts[0] != NULL ? parts[0] : "");
    const char *port = parts[2], *user = parts[3], *password = parts[4];
    bool is_tls = slice_is(scheme, "rediss") || slice_is(scheme, "valkeys");
    bool is_valid = (is_tls || slice_is(scheme, "redis") || slice_is(scheme, "valkey")) &&
                    parts[1] != NULL && take_host(options, parts[1]) == NULL &&
                    (port == NULL || take_port(options, port) == NULL);
    options->tls.is_on |= is_tls;
    /* As in redis-cli, what stands alone before the @ is a password. */
    if (password != NULL || user != NULL)
        take_password(options, password != NULL ? password : user);
    if (password != NULL && user != NULL && user[0] != '\0')
        take_user(options, user);
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        curl_free(parts[i]);
    curl_url_cleanup(url);
    return is_valid ? NULL : "a URL such as redis://user:password@host:port, or rediss:// for TLS";
}

/* One of the three is set, unless the option changes nothing here. */
struct option {
    const char *name;
    bool *flag;
    const char **text;
    const char *(*take)(struct options *options, const char *value);
};

static bool find_option(struct options *options, struct slice name, struct option *found)
{
    struct tls_options *tls = &options->tls;
    const struct option table[] = {
        {"-h", .take = take_host},
        {"-p", .take = take_port},
        {"-s", .text = &options->endpoint.socket},
        {"-u", .take = take_url},
        {"-t", .take = take_timeout},
        {"-a", .take = take_password},
        {"--pass", .take = take_password},
        {"--user", .take = take_user},
        {"--askpass", .flag = &options->asks_password},
        {.name = "--no-auth-warning"},
        {"--tls", .flag = &tls->is_on},
        {"--insecure", .flag = &tls->is_insecure},
        {"--sni", .text = &tls->server_name},
        {"--cacert", .text = &tls->authority_file},
        {"--cacertdir", .text = &tls->authority_folder},
        {"--cert", .text = &tls->certificate_file},
        {"--key", .text = &tls->key_file},
        {"--tls-ciphers", .text = &tls->ciphers},
        {"--tls-ciphersuites", .text = &tls->cipher_suites},
        {"--wait", .take = take_wait},
        {"--json", .flag = &options->wants_json},
        {"--help", .flag = &options->wants_help},
        {"--version", .flag = &options->wants_version},
        {"--shard", .text = &options->shard},
        {.name = "--yes"},
        {.name = "--dry-run"},
        {.name = "--strict"},
    };
    for (size_t i = 0; i < COUNT_OF(VERB_OPTIONS); i++)
        options->given |= (unsigned)slice_equal(name, slice_of(VERB_OPTIONS[i])) << i;
    for (size_t i = 0; i < COUNT_OF(table); i++) {
        *found = table[i];
        if (slice_equal(name, slice_of(found->name)))
            return true;
    }
    return false;
}

/* Moves `*rest` past the option's value. No error repeats a value, which may be a password. */
static bool take_option(struct options *options, char ***rest, struct failure *failure)
{
    const char *word = **rest;
    struct slice name = {word, strcspn(word, "=")};
    const char *value = word[name.len] == '=' ? word + name.len + 1 : NULL;
    struct option option;
    if (!find_option(options, name, &option))
        return FAIL(failure, "unknown option %.*s", word[1] == '-' ? (int)name.len : 2, word);
    if (option.flag != NULL)
        *option.flag = true;
    if (option.text == NULL && option.take == NULL)
        return value == NULL || FAIL(failure, "%s takes no value", option.name);
    if (value == NULL && (*rest)[1] == NULL)
        return FAIL(failure, "%s needs a value", option.name);
    if (value == NULL)
        value = *++*rest;
    if (option.text != NULL)
        *option.text = value;
    const char *wanted = option.take != NULL ? option.take(options, value) : NULL;
    return wanted == NULL || FAIL(failure, "%s takes %s", option.name, wanted);
}

static bool take_word(struct options *options, const char *word, struct failure *failure)
{
    if (options->operand != NULL)
        return FAIL(failure, "one argument too many: %s", word);
    *(options->verb == NULL ? &options->verb : &options->operand) = word;
    return true;
}

bool options_parse(struct options *options, int count, char **arguments, struct failure *failure)
{
    *options = (struct options){.endpoint = {.host = "127.0.0.1", .port = DEFAULT_PORT},
                                .timeout_ms = DEFAULT_TIMEOUT_MS,
                                .wait_ms = DEFAULT_WAIT_MS};
    const char *password = getenv("REDISCLI_AUTH");
    if (password != NULL && password[0] != '\0')
        take_password(options, password);
    /* It reads on after a mistake, so that a later --json still counts. */
    bool is_valid = true;
    bool takes_options = true;
    struct failure later;
    for (char **rest = arguments + 1; rest < arguments + count; rest++) {
        struct failure *cause = is_valid ? failure : &later;
        if (takes_options && strcmp(*rest, "--") == 0)
            takes_options = false;
        else if (takes_options && (*rest)[0] == '-' && (*rest)[1] != '\0')
            is_valid &= take_option(options, &rest, cause);
        else
            is_valid &= take_word(options, *rest, cause);
    }
    const struct tls_options *tls = &options->tls;
    if (is_valid && !tls->is_on &&
        (tls->authority_file != NULL || tls->authority_folder != NULL ||
         tls->certificate_file != NULL))
        return FAIL(failure, "certificates are given without --tls");
    return is_valid;
}

void options_free(struct options *options)
{
    free(options->user);
    free(options->password);
}
