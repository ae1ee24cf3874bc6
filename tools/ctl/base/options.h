/* The command line. The options for reaching a node are redis-cli's. */
#pragma once

#include "proto/shard_record.h"
#include "tools/common/failure.h"

/* The options that only some verbs take. */
enum verb_option {
    OPTION_SHARD = 1 << 0,
    OPTION_YES = 1 << 1,
    OPTION_DRY_RUN = 1 << 2,
    OPTION_STRICT = 1 << 3,
};

struct endpoint {
    char host[MEMBER_NAME_MAX + 1];
    int port;
    const char *socket; /* if set, it counts instead */
};

struct tls_options {
    bool is_on;
    bool is_insecure;
    const char *server_name;
    const char *authority_file;
    const char *authority_folder;
    const char *certificate_file;
    const char *key_file;
    const char *ciphers;
    const char *cipher_suites;
};

struct options {
    struct endpoint endpoint;
    char *user;
    char *password;
    struct tls_options tls;
    int64_t timeout_ms; /* for a node to answer a quick question */
    int64_t wait_ms;    /* for work that makes no progress */
    bool wants_json;
    bool wants_help;
    bool wants_version;
    bool asks_password;

    const char *verb;
    const char *operand; /* or NULL */
    unsigned given;      /* of enum verb_option */
    const char *shard;
};

/* They must be freed in either case. */
bool options_parse(struct options *options, int count, char **arguments, struct failure *failure);
void options_free(struct options *options);
const char *options_name_of(unsigned verb_options);

/* Reads HOST:PORT, where an IPv6 host may be in brackets. */
bool endpoint_parse(struct slice text, struct endpoint *endpoint);
