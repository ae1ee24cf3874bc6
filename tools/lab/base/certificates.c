#include "tools/lab/base/certificates.h"

#include <errno.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>
#include <sys/stat.h>

/* Both ways, for nodes whose clocks are skewed or advanced. */
#define VALID_S (20L * 366 * 86400)

struct extension {
    int id;
    const char *value;
};

static const struct extension of_authority[] = {{NID_basic_constraints, "critical,CA:TRUE"},
                                                {NID_key_usage, "critical,keyCertSign"},
                                                {NID_subject_key_identifier, "hash"},
                                                {0, NULL}};
static const struct extension of_node[] = {{NID_basic_constraints, "CA:FALSE"},
                                           {NID_subject_alt_name, "DNS:localhost,IP:127.0.0.1"},
                                           {NID_authority_key_identifier, "keyid"},
                                           {0, NULL}};

/* Without an issuer, it signs itself. */
static X509 *issue(const char *name, EVP_PKEY *key, const struct extension *extensions,
                   X509 *issuer, EVP_PKEY *issuer_key)
{
    X509 *made = X509_new();
    X509_set_version(made, X509_VERSION_3);
    ASN1_INTEGER_set(X509_get_serialNumber(made), issuer != NULL ? 2 : 1);
    X509_gmtime_adj(X509_getm_notBefore(made), -VALID_S);
    X509_gmtime_adj(X509_getm_notAfter(made), VALID_S);
    X509_set_pubkey(made, key);
    X509_NAME_add_entry_by_txt(X509_get_subject_name(made), "CN", MBSTRING_ASC,
                               (const unsigned char *)name, -1, -1, 0);
    issuer = issuer != NULL ? issuer : made;
    X509_set_issuer_name(made, X509_get_subject_name(issuer));
    X509V3_CTX context;
    X509V3_set_ctx(&context, issuer, made, NULL, NULL, 0);
    for (; extensions->value != NULL; extensions++) {
        X509_EXTENSION *added =
            X509V3_EXT_conf_nid(NULL, &context, extensions->id, extensions->value);
        X509_add_ext(made, added, -1);
        X509_EXTENSION_free(added);
    }
    X509_sign(made, issuer_key, EVP_sha256());
    return made;
}

static bool write_pem(const struct path *path, X509 *certificate, EVP_PKEY *key)
{
    BIO *file = BIO_new_file(path->text, "w");
    bool written = file != NULL &&
                   (key != NULL ? PEM_write_bio_PrivateKey(file, key, NULL, NULL, 0, NULL, NULL)
                                : PEM_write_bio_X509(file, certificate)) == 1 &&
                   BIO_flush(file) == 1;
    BIO_free(file);
    return written;
}

static bool explain(const char *action, const char *path, struct failure *failure)
{
    unsigned long error = ERR_get_error();
    const char *reason =
        ERR_SYSTEM_ERROR(error) ? strerror(ERR_GET_REASON(error)) : ERR_reason_error_string(error);
    ERR_clear_error();
    return FAIL(failure, "cannot %s %s: %s", action, path, reason != NULL ? reason : "TLS failed");
}

bool certificates_make(const char *folder, struct tls_files *files, struct failure *failure)
{
    if (mkdir(folder, 0700) != 0)
        return FAIL(failure, "cannot create %s: %s", folder, strerror(errno));
    *files = (struct tls_files){path_join(folder, "ca.crt"), path_join(folder, "node.crt"),
                                path_join(folder, "node.key")};
    EVP_PKEY *authority_key = EVP_EC_gen("P-256");
    EVP_PKEY *key = EVP_EC_gen("P-256");
    X509 *authority = issue("lapse-lab", authority_key, of_authority, NULL, authority_key);
    X509 *certificate = issue("localhost", key, of_node, authority, authority_key);
    bool written = write_pem(&files->authority, authority, NULL) &&
                   write_pem(&files->certificate, certificate, NULL) &&
                   write_pem(&files->key, NULL, key);
    X509_free(certificate);
    X509_free(authority);
    EVP_PKEY_free(key);
    EVP_PKEY_free(authority_key);
    return written || explain("write certificates in", folder, failure);
}

static const char *load_files(SSL_CTX *context, const struct tls_files *files)
{
    if (SSL_CTX_use_certificate_chain_file(context, files->certificate.text) != 1)
        return files->certificate.text;
    if (SSL_CTX_use_PrivateKey_file(context, files->key.text, SSL_FILETYPE_PEM) != 1)
        return files->key.text;
    if (files->authority.text[0] != '\0' &&
        SSL_CTX_load_verify_file(context, files->authority.text) != 1)
        return files->authority.text;
    return NULL;
}

SSL_CTX *certificates_load(const struct tls_files *files, const char *passphrase,
                           enum client_certificates clients, struct failure *failure)
{
    static const int verification[] = {SSL_VERIFY_NONE, SSL_VERIFY_PEER,
                                       SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT};
    SSL_CTX *context = SSL_CTX_new(TLS_server_method());
    SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
    SSL_CTX_set_mode(context, SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER);
    SSL_CTX_set_options(context, SSL_OP_IGNORE_UNEXPECTED_EOF);
    SSL_CTX_set_verify(context, verification[clients], NULL);
    SSL_CTX_set_session_id_context(context, (const unsigned char *)"lab", 3);
    SSL_CTX_set_default_passwd_cb_userdata(context, (void *)passphrase);
    const char *unusable = load_files(context, files);
    if (unusable == NULL)
        return context;
    explain("use", unusable, failure);
    SSL_CTX_free(context);
    return NULL;
}
