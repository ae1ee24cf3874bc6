/* The table of directives and the kinds of their values. Private to this folder. */
#pragma once

#include "node/config/config.h"

struct directive;

struct value_input {
    const struct directive *directive;
    const struct slice *words;
    size_t count;
    bool repeated; /* an earlier line of the file gave the same directive */
    struct buffer *error;
};

struct value_output {
    const struct directive *directive;
    bool for_file; /* quoted, and with units: text that reads back as the same setting */
    struct buffer *text;
};

struct value_kind {
    /* Leaves the field alone on failure. */
    bool (*parse)(const struct value_input *input, void *field);
    void (*format)(const struct value_output *output, const void *field);
    void (*release)(void *field); /* optional */
    bool many_words;
};

enum directive_flag {
    IMMUTABLE = 1, /* read only at start-up */
    PROTECTED = 2, /* subject to enable-protected-configs */
    SECRET = 4,
    NO_FIELD = 8,   /* the value is only remembered, in the directive's state */
    CAPPED = 16,    /* a number above the maximum counts as the maximum */
    ONE_START = 32, /* on the command line, it must not outlast the process */
    UNLISTED = 64,  /* CONFIG GET leaves it out: it opens another system than this one */
};

struct directive {
    const char *name;
    const char *alias;
    const struct value_kind *kind;
    const char *initial; /* the default, as CONFIG SET would take it */
    size_t offset, size; /* of the field in struct config */
    int64_t min, max;
    const char *choices; /* separated by spaces, in the order of the enum or the bits */
    unsigned flags;
    const char *refusal; /* if set, why no value but the default is accepted */
};

struct directive_state {
    union {
        int64_t number;
        char *text;
    } value;
    bool given;
    bool included;        /* given by an included file */
    bool is_left_to_file; /* by it, a ONE_START flag or `coordinator`: CONFIG REWRITE skips it */
};

extern const struct directive directives[];
extern const size_t directive_count;

extern const struct value_kind kind_flag, kind_integer, kind_bytes, kind_octal, kind_choice,
    kind_bits, kind_shutdown_options, kind_text, kind_file_name, kind_directory, kind_phrase;
extern const struct value_kind kind_bind, kind_address, kind_save, kind_output_limits, kind_events,
    kind_memory_limit, kind_memory_share, kind_expired_stream, kind_percentiles;
extern const struct value_kind kind_urls, kind_safe_name;

/* By name or alias, in any letter case. */
const struct directive *directive_find(struct slice name);
/* Why a directive of Redis is refused whatever its value, or NULL. */
const char *directive_unsupported(struct slice name);

static inline struct directive_state *directive_state(const struct config *config,
                                                      const struct directive *directive)
{
    return &config->states[directive - directives];
}

/* A lone word stands for all the words in it, where the kind takes several. */
bool directive_assign(struct config *config, struct value_input input);
void directive_format(const struct config *config, struct value_output output);
bool directive_has_default(const struct config *config, const struct directive *directive);

/* For the kinds. value_refuse returns false. */
bool value_refuse(const struct value_input *input, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
bool value_read_integer(struct slice word, int64_t min, int64_t max, int64_t *number);
bool value_read_bytes(struct slice word, size_t *bytes);
bool value_replace_text(const struct value_input *input, struct slice word, char **text);
void value_format_text(const struct value_output *output, const void *field);
void value_release_text(void *field);
void value_write_bytes(const struct value_output *output, size_t bytes);
void value_write_word(const struct value_output *output, struct slice word);
