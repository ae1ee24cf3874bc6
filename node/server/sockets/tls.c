#include "node/server/sockets/tls.h"

#include "node/server/sockets/socket_bio.h"
#include "proto/memory.h"

#include <arpa/inet.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>
#include <sys/stat.h>

struct tls {
    const struct config *config;
    SSL_CTX *accepting;
    SSL_CTX *connecting;
    uint64_t loaded_stamp; /* of the files, as they were last read */
    int64_t checked_at_us;
};

struct identity {
    const char *certificate_file;
    const char *key_file;
    const char *passphrase;
};

static bool fail(struct buffer *error, const char *action, const char *subject)
{
    unsigned long code = ERR_peek_error();
    const char *cause =
        ERR_SYSTEM_ERROR(code) ? strerror(ERR_GET_REASON(code)) : ERR_reason_error_string(code);
    buffer_printf(error, "TLS cannot %s %s: %s", action, subject,
                  cause != NULL ? cause : "invalid");
    ERR_clear_error();
    return false;
}

static const char *or_null(const char *text)
{
    return text[0] != '\0' ? text : NULL;
}

static void choose_protocols(SSL_CTX *context, unsigned wanted)
{
    static const struct {
        unsigned bit;
        uint64_t refusal;
    } PROTOCOLS[] = {{TLS_PROTOCOL_1, SSL_OP_NO_TLSv1},
                     {TLS_PROTOCOL_1_1, SSL_OP_NO_TLSv1_1},
                     {TLS_PROTOCOL_1_2, SSL_OP_NO_TLSv1_2},
                     {TLS_PROTOCOL_1_3, SSL_OP_NO_TLSv1_3}};
    wanted = wanted != 0 ? wanted : TLS_PROTOCOL_1_2 | TLS_PROTOCOL_1_3;
    for (size_t i = 0; i < COUNT_OF(PROTOCOLS); i++) {
        if ((wanted & PROTOCOLS[i].bit) == 0)
            SSL_CTX_set_options(context, PROTOCOLS[i].refusal);
    }
}

static bool load_identity(SSL_CTX *context, struct identity identity, struct buffer *error)
{
    /* Even an empty passphrase keeps OpenSSL from asking at the terminal. */
    SSL_CTX_set_default_passwd_cb_userdata(context, (void *)identity.passphrase);
    if (SSL_CTX_use_certificate_chain_file(context, identity.certificate_file) != 1)
        return fail(error, "load the certificate", identity.certificate_file);
    if (SSL_CTX_use_PrivateKey_file(context, identity.key_file, SSL_FILETYPE_PEM) != 1 ||
        SSL_CTX_check_private_key(context) != 1)
        return fail(error, "load the key", identity.key_file);
    SSL_CTX_set_default_passwd_cb_userdata(context, NULL);
    return true;
}

static bool configure(SSL_CTX *context, const struct config *config, struct identity identity,
                      struct buffer *error)
{
    /* Without renegotiation, a read never has to wait for a write, nor a write for a read. */
    SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION | SSL_OP_IGNORE_UNEXPECTED_EOF);
    SSL_CTX_set_mode(context, SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER |
                                  SSL_MODE_RELEASE_BUFFERS);
    choose_protocols(context, config->tls_protocols);
    const char *ca_file = or_null(config->tls_ca_cert_file);
    const char *ca_dir = or_null(config->tls_ca_cert_dir);
    if ((ca_file != NULL || ca_dir != NULL) &&
        SSL_CTX_load_verify_locations(context, ca_file, ca_dir) != 1)
        return fail(error, "load the CA certificates", ca_file != NULL ? ca_file : ca_dir);
    if (config->tls_ciphers[0] != '\0' &&
        SSL_CTX_set_cipher_list(context, config->tls_ciphers) != 1)
        return fail(error, "use tls-ciphers", config->tls_ciphers);
    if (config->tls_ciphersuites[0] != '\0' &&
        SSL_CTX_set_ciphersuites(context, config->tls_ciphersuites) != 1)
        return fail(error, "use tls-ciphersuites", config->tls_ciphersuites);
    return load_identity(context, identity, error);
}

static bool load_dh_parameters(SSL_CTX *context, const char *path, struct buffer *error)
{
    if (path[0] == '\0')
        return SSL_CTX_set_dh_auto(context, 1) == 1;
    BIO *file = BIO_new_file(path, "r");
    EVP_PKEY *parameters = file != NULL ? PEM_read_bio_Parameters(file, NULL) : NULL;
    BIO_free(file);
    if (parameters != NULL && SSL_CTX_set0_tmp_dh_pkey(context, parameters) == 1)
        return true;
    EVP_PKEY_free(parameters);
    return fail(error, "load the DH parameters", path);
}

static struct identity server_identity(const struct config *config)
{
    return (struct identity){config->tls_cert_file, config->tls_key_file,
                             config->tls_key_file_pass};
}

static bool configure_accepting(SSL_CTX *context, const struct config *config, struct buffer *error)
{
    static const int VERIFY_MODES[] = {
        [TLS_AUTH_YES] = SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT,
        [TLS_AUTH_NO] = SSL_VERIFY_NONE,
        [TLS_AUTH_OPTIONAL] = SSL_VERIFY_PEER,
    };
    SSL_CTX_set_verify(context, VERIFY_MODES[config->tls_auth_clients], NULL);
    if (config->tls_prefer_server_ciphers)
        SSL_CTX_set_options(context, SSL_OP_CIPHER_SERVER_PREFERENCE);
    SSL_CTX_set_session_id_context(context, (const unsigned char *)"lapse", strlen("lapse"));
    SSL_CTX_sess_set_cache_size(context, config->tls_session_cache_size);
    SSL_CTX_set_timeout(context, config->tls_session_cache_timeout_seconds);
    if (!config->tls_session_caching) {
        SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
        SSL_CTX_set_options(context, SSL_OP_NO_TICKET);
        SSL_CTX_set_num_tickets(context, 0);
    }
    return configure(context, config, server_identity(config), error) &&
           load_dh_parameters(context, config->tls_dh_params_file, error);
}

static bool configure_connecting(SSL_CTX *context, const struct config *config,
                                 struct buffer *error)
{
    SSL_CTX_set_verify(context, SSL_VERIFY_PEER, NULL);
    struct identity own = {config->tls_client_cert_file, config->tls_client_key_file,
                           config->tls_client_key_file_pass};
    return configure(context, config,
                     own.certificate_file[0] != '\0' ? own : server_identity(config), error);
}

static const char *missing_directive(const struct config *config)
{
    if (config->tls_cert_file[0] == '\0')
        return "tls-cert-file";
    if (config->tls_key_file[0] == '\0')
        return "tls-key-file";
    if (config->tls_client_cert_file[0] != '\0' && config->tls_client_key_file[0] == '\0')
        return "tls-client-key-file beside tls-client-cert-file";
    if ((config->tls_replication || config->tls_auth_clients != TLS_AUTH_NO) &&
        config->tls_ca_cert_file[0] == '\0' && config->tls_ca_cert_dir[0] == '\0')
        return "tls-ca-cert-file or tls-ca-cert-dir, to verify clients and primaries";
    return NULL;
}

static void replace_contexts(struct tls *tls, SSL_CTX *accepting, SSL_CTX *connecting)
{
    SSL_CTX_free(tls->accepting);
    SSL_CTX_free(tls->connecting);
    tls->accepting = accepting;
    tls->connecting = connecting;
}

/* Changes when one of the files is written or replaced. */
static uint64_t stamp_files(const struct config *config)
{
    const char *paths[] = {config->tls_cert_file,        config->tls_key_file,
                           config->tls_client_cert_file, config->tls_client_key_file,
                           config->tls_ca_cert_file,     config->tls_ca_cert_dir};
    uint64_t stamp = 0;
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        struct stat status;
        if (stat(paths[i], &status) == 0)
            stamp = stamp * 31 + status.st_ino + (uint64_t)status.st_ctim.tv_sec * 1000000000 +
                    (uint64_t)status.st_ctim.tv_nsec;
    }
    return stamp;
}

bool tls_load(struct tls *tls, struct buffer *error)
{
    const struct config *config = tls->config;
    if (config->tls_port == 0 && !config->tls_replication)
        return true;
    if (missing_directive(config) != NULL) {
        buffer_printf(error, "TLS needs %s", missing_directive(config));
        return false;
    }
    uint64_t stamp = stamp_files(config);
    struct tls fresh = {.accepting = SSL_CTX_new(TLS_server_method()),
                        .connecting = SSL_CTX_new(TLS_client_method())};
    if (fresh.accepting == NULL || fresh.connecting == NULL)
        memory_exhausted(0);
    if (!configure_accepting(fresh.accepting, config, error) ||
        !configure_connecting(fresh.connecting, config, error)) {
        replace_contexts(&fresh, NULL, NULL);
        return false;
    }
    replace_contexts(tls, fresh.accepting, fresh.connecting);
    tls->loaded_stamp = stamp;
    return true;
}

void tls_reload_if_changed(struct tls *tls, int64_t now_us, const struct log *log)
{
    int64_t interval_us = tls->config->tls_auto_reload_interval_seconds * INT64_C(1000000);
    if (interval_us == 0 || now_us - tls->checked_at_us < interval_us)
        return;
    tls->checked_at_us = now_us;
    struct buffer error = {0};
    if (stamp_files(tls->config) != tls->loaded_stamp && !tls_load(tls, &error))
        log_warning(log, "The earlier certificates stay in use. %.*s", SLICE_FORMAT(error));
    buffer_free(&error);
}

static bool reload(void *tls, struct buffer *error)
{
    return tls_load(tls, error);
}

struct tls *tls_create(struct config *config)
{
    struct tls *tls = memory_zeroed(1, sizeof *tls);
    tls->config = config;
    config_listen(config, "tls-*", reload, tls);
    return tls;
}

void tls_destroy(struct tls *tls)
{
    replace_contexts(tls, NULL, NULL);
    free(tls);
}

static void begin_session(SSL_CTX *context, struct channel *channel)
{
    channel->tls = SSL_new(context);
    if (channel->tls == NULL)
        memory_exhausted(0);
    BIO *socket = socket_bio_create(channel->descriptor);
    SSL_set_bio(channel->tls, socket, socket);
}

void tls_accept(const struct tls *tls, struct channel *channel)
{
    begin_session(tls->accepting, channel);
    SSL_set_accept_state(channel->tls);
}

void tls_connect(const struct tls *tls, struct channel *channel, const char *host)
{
    begin_session(tls->connecting, channel);
    SSL_set_connect_state(channel->tls);
    struct in6_addr address;
    if (inet_pton(AF_INET, host, &address) != 1 && inet_pton(AF_INET6, host, &address) != 1)
        SSL_set_tlsext_host_name(channel->tls, host);
}
