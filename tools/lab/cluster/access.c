#include "tools/lab/cluster/access.h"

#include "proto/memory.h"
#include "proto/words.h"
#include "tools/lab/base/loopback.h"

#include <ctype.h>
#include <inttypes.h>
#include <openssl/ssl.h>
#include <unistd.h>

/* The first word of a directive's value that has the prefix, without it. NULL if none has. */
static char *word_with_prefix(const char *value, const char *prefix)
{
    struct buffer words = {0};
    char *room = memory_allocate(strlen(value) + 1);
    char *found = NULL;
    words_split(slice_of(value), room, &words);
    for (size_t i = 0; found == NULL && i < BUFFER_COUNT(&words, struct slice); i++) {
        struct slice word = BUFFER_ITEMS(&words, struct slice)[i];
        if (word.len > strlen(prefix) && strncmp(word.data, prefix, strlen(prefix)) == 0)
            found = memory_copy_text(slice_after(word, strlen(prefix)));
    }
    free(room);
    buffer_free(&words);
    return found;
}

static char *unquoted_setting(const struct options *options, const char *name)
{
    const char *value = options_setting(options, name);
    return value != NULL ? word_with_prefix(value, "") : NULL;
}

/* Nodes run in folders of their own. Empty if the directive is not set. */
static struct path path_setting(const struct options *options, const char *name)
{
    char *value = unquoted_setting(options, name);
    struct path path = value != NULL ? path_absolute(value) : (struct path){""};
    free(value);
    return path;
}

static char *find_password(const struct options *options)
{
    static const char rules[] = "user=default ";
    for (size_t i = 0; i < options->setting_count; i++)
        if (strncasecmp(options->settings[i], rules, strlen(rules)) == 0)
            return word_with_prefix(options->settings[i] + strlen(rules), ">");
    if (options->password != NULL)
        return memory_copy_text(slice_of(options->password));
    return unquoted_setting(options, "requirepass");
}

static struct login random_login(void)
{
    uint64_t bits[2];
    struct login login;
    if (getentropy(bits, sizeof bits) != 0)
        abort();
    snprintf(login.password, sizeof login.password, "%016" PRIx64 "%016" PRIx64, bits[0], bits[1]);
    return login;
}

/* With the user's own certificates, the default is Redis's. */
static enum client_certificates wanted_certificates(const struct options *options)
{
    const char *value = options_setting(options, "tls-auth-clients");
    if (value == NULL)
        value = options_setting(options, "tls-cert-file") != NULL ? "yes" : "no";
    if (strcasecmp(value, "optional") == 0)
        return CLIENT_CERTIFICATES_OPTIONAL;
    return strcasecmp(value, "no") == 0 ? CLIENT_CERTIFICATES_IGNORED
                                        : CLIENT_CERTIFICATES_REQUIRED;
}

static bool open_tls(struct lab *lab, struct failure *failure)
{
    const struct options *options = &lab->options;
    struct tls_files *files = &lab->access.tls_files;
    *files = (struct tls_files){path_setting(options, "tls-ca-cert-file"),
                                path_setting(options, "tls-cert-file"),
                                path_setting(options, "tls-key-file")};
    if ((files->certificate.text[0] == '\0') != (files->key.text[0] == '\0'))
        return FAIL(failure, "set both tls-cert-file and tls-key-file, or neither");
    if (files->certificate.text[0] == '\0' &&
        !certificates_make(path_join(lab->folder.path.text, FOLDER_TLS).text, files, failure))
        return false;
    char *passphrase = unquoted_setting(options, "tls-key-file-pass");
    lab->access.tls = certificates_load(files, passphrase != NULL ? passphrase : "",
                                        wanted_certificates(options), failure);
    free(passphrase);
    return lab->access.tls != NULL;
}

bool access_open(struct lab *lab, struct failure *failure)
{
    const struct options *options = &lab->options;
    lab->access.password = find_password(options);
    if (lab->access.password != NULL || options_setting(options, "user") != NULL ||
        options_setting(options, "aclfile") != NULL)
        lab->access.login = random_login();
    return (!options->tls && options_tls_port(options) == 0) || open_tls(lab, failure);
}

void access_close(struct access *access)
{
    free(access->password);
    SSL_CTX_free(access->tls);
}

static void append_quoted(struct buffer *config, const char *name, const char *value)
{
    buffer_printf(config, "%s ", name);
    words_quote(config, slice_of(value));
    buffer_append_byte(config, '\n');
}

/* A node takes users from its configuration or from a file, so it gets a copy of the file. */
static bool add_lab_user(const struct node *node, struct buffer *config, struct failure *failure)
{
    struct path given = path_setting(&node->lab->options, "aclfile");
    bool uses_file = given.text[0] != '\0';
    struct buffer users = {0};
    bool added = !uses_file || file_read(given.text, &users, failure);
    buffer_printf(uses_file ? &users : config, "\nuser " LAB_USER " on >%s ~* &* +@all\n",
                  node->lab->access.login.password);
    if (uses_file) {
        buffer_printf(config, "aclfile users.acl\n");
        added = added && file_write(path_join(node->folder.text, "users.acl").text,
                                    buffer_slice(&users), failure);
    }
    buffer_free(&users);
    return added;
}

static void configure_tls(const struct node *node, struct buffer *config)
{
    const struct tls_files *files = &node->lab->access.tls_files;
    if (node->lab->options.tls)
        buffer_printf(config, "port 0\ntls-port %d\ntls-replication yes\n", node->port);
    else
        buffer_printf(config, "tls-port %d\n", node->ports[PORT_TLS].number);
    append_quoted(config, "tls-cert-file", files->certificate.text);
    append_quoted(config, "tls-key-file", files->key.text);
    if (files->authority.text[0] != '\0')
        append_quoted(config, "tls-ca-cert-file", files->authority.text);
}

bool access_configure(const struct node *node, struct buffer *config, struct failure *failure)
{
    const struct lab *lab = node->lab;
    if (lab->access.tls != NULL)
        configure_tls(node, config);
    if (lab->access.login.password[0] == '\0')
        return true;
    if (lab->options.password != NULL)
        append_quoted(config, "requirepass", lab->options.password);
    if (options_setting(&lab->options, "masterauth") == NULL &&
        options_setting(&lab->options, "primaryauth") == NULL)
        buffer_printf(config, "masteruser " LAB_USER "\nmasterauth %s\n",
                      lab->access.login.password);
    return add_lab_user(node, config, failure);
}

void access_append_url(const struct node *node, struct buffer *out)
{
    const char *password = node->lab->access.password;
    buffer_printf(out, "redis%s://%s", node->lab->options.tls ? "s" : "",
                  password != NULL ? "default:" : "");
    for (const char *at = password; at != NULL && *at != '\0'; at++)
        buffer_printf(out, isalnum((unsigned char)*at) ? "%c" : "%%%02X", (unsigned char)*at);
    buffer_printf(out, "%s" LOOPBACK ":%d", password != NULL ? "@" : "", node->port);
}
