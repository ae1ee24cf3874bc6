#include "tools/ctl/base/tls.h"

#include <openssl/err.h>
#include <openssl/ssl.h>

const char *tls_last_error(const SSL *session)
{
    unsigned long error = ERR_get_error();
    ERR_clear_error();
    if (ERR_SYSTEM_ERROR(error))
        return strerror(ERR_GET_REASON(error));
    if (session != NULL && ERR_GET_REASON(error) == SSL_R_CERTIFICATE_VERIFY_FAILED)
        return X509_verify_cert_error_string(SSL_get_verify_result(session));
    return ERR_reason_error_string(error);
}

static bool has_own_authority(const struct tls_options *options)
{
    return options->authority_file != NULL || options->authority_folder != NULL;
}

/* NULL, or the option that cannot be used. */
static const char *configure(SSL_CTX *context, const struct tls_options *options)
{
    const char *key_file =
        options->key_file != NULL ? options->key_file : options->certificate_file;
    SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
    SSL_CTX_set_verify(context, options->is_insecure ? SSL_VERIFY_NONE : SSL_VERIFY_PEER, NULL);
    if (!has_own_authority(options))
        SSL_CTX_set_default_verify_paths(context);
    else if (SSL_CTX_load_verify_locations(context, options->authority_file,
                                           options->authority_folder) != 1)
        return options->authority_file != NULL ? "--cacert" : "--cacertdir";
    if (options->certificate_file != NULL &&
        SSL_CTX_use_certificate_chain_file(context, options->certificate_file) != 1)
        return "--cert";
    if (key_file != NULL && SSL_CTX_use_PrivateKey_file(context, key_file, SSL_FILETYPE_PEM) != 1)
        return "--key";
    if (options->ciphers != NULL && SSL_CTX_set_cipher_list(context, options->ciphers) != 1)
        return "--tls-ciphers";
    if (options->cipher_suites != NULL &&
        SSL_CTX_set_ciphersuites(context, options->cipher_suites) != 1)
        return "--tls-ciphersuites";
    return NULL;
}

SSL_CTX *tls_context_create(const struct tls_options *options, struct failure *failure)
{
    SSL_CTX *context = SSL_CTX_new(TLS_client_method());
    const char *unusable = context != NULL ? configure(context, options) : "--tls";
    if (unusable == NULL)
        return context;
    const char *cause = tls_last_error(NULL);
    failure_set(failure, "cannot use %s: %s", unusable, cause != NULL ? cause : "it is malformed");
    SSL_CTX_free(context);
    return NULL;
}

SSL *tls_session_create(SSL_CTX *context, const struct tls_options *options, const char *host,
                        int descriptor)
{
    SSL *session = SSL_new(context);
    SSL_set_fd(session, descriptor);
    if (options->server_name != NULL)
        SSL_set_tlsext_host_name(session, options->server_name);
    /* As between nodes, one's own authority vouches for any host. A public one signs for anyone. */
    if (!has_own_authority(options))
        SSL_set1_host(session, options->server_name != NULL ? options->server_name : host);
    return session;
}
