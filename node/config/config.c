#include "node/config/directive.h"

#include "node/config/renames.h"
#include "node/config/text_file.h"
#include "node/config/users.h"
#include "proto/glob.h"
#include "proto/memory.h"

#include <assert.h>

static void *field_of(const struct config *config, const struct directive *directive)
{
    if ((directive->flags & NO_FIELD) != 0)
        return &directive_state(config, directive)->value;
    return (char *)config + directive->offset;
}

void directive_format(const struct config *config, struct value_output output)
{
    output.directive->kind->format(&output, field_of(config, output.directive));
}

static bool parse_words(void *field, struct value_input input)
{
    const struct value_kind *kind = input.directive->kind;
    if (input.count == 0 || (input.count > 1 && !kind->many_words))
        return value_refuse(&input, "wrong number of arguments");
    if (input.count > 1 || !kind->many_words)
        return kind->parse(&input, field);
    struct text_words inner = {0};
    bool valid = text_split(&inner, input.words[0]) || value_refuse(&input, "unbalanced quotes");
    input.words = inner.items;
    input.count = inner.count;
    valid = valid && kind->parse(&input, field);
    text_words_free(&inner);
    return valid;
}

/* `dir` stays empty if the working directory is gone. */
static void parse_default(const struct directive *directive, void *field)
{
    struct slice initial = slice_of(directive->initial);
    struct buffer error = {0};
    struct value_input input = {directive, &initial, 1, false, &error};
    if (!parse_words(field, input)) {
        assert(directive->kind == &kind_directory);
        value_replace_text(&input, SLICE(""), field);
    }
    buffer_free(&error);
}

/* Whether the value is the default; with no words, the value in the field. */
static bool is_default(const struct config *config, const struct value_input *input)
{
    const struct directive *directive = input->directive;
    void *fields[2] = {memory_zeroed(1, directive->size), memory_zeroed(1, directive->size)};
    struct buffer texts[2] = {0};
    parse_default(directive, fields[0]);
    parse_default(directive, fields[1]);
    bool valid = input->words == NULL || parse_words(fields[1], *input);
    directive->kind->format(&(struct value_output){directive, true, &texts[0]}, fields[0]);
    directive->kind->format(&(struct value_output){directive, true, &texts[1]},
                            input->words == NULL ? field_of(config, directive) : fields[1]);
    bool same = valid && slice_equal(buffer_slice(&texts[0]), buffer_slice(&texts[1]));
    for (size_t i = 0; i < 2; i++) {
        if (directive->kind->release != NULL)
            directive->kind->release(fields[i]);
        free(fields[i]);
        buffer_free(&texts[i]);
    }
    return same;
}

bool directive_has_default(const struct config *config, const struct directive *directive)
{
    return is_default(config, &(struct value_input){.directive = directive});
}

bool directive_assign(struct config *config, struct value_input input)
{
    const struct directive *directive = input.directive;
    size_t error_len = input.error->len;
    if (directive->refusal == NULL || is_default(config, &input))
        return parse_words(field_of(config, directive), input);
    if (input.error->len == error_len)
        value_refuse(&input, "%s must be \"%s\": %s", directive->name, directive->initial,
                     directive->refusal);
    return false;
}

void config_init(struct config *config)
{
    *config = (struct config){
        .file = memory_copy_text(SLICE("")),
        .states = memory_zeroed(directive_count, sizeof(struct directive_state)),
    };
    for (size_t i = 0; i < directive_count; i++)
        parse_default(&directives[i], field_of(config, &directives[i]));
}

void config_free(struct config *config)
{
    for (size_t i = 0; i < directive_count; i++)
        if (directives[i].kind->release != NULL)
            directives[i].kind->release(field_of(config, &directives[i]));
    config_drop_users(config, USER_INCLUDED);
    buffer_free(&config->users);
    config_drop_renames(config);
    buffer_free(&config->listeners);
    free(config->states);
    free(config->file);
}

static bool matches_any(const char *name, const struct slice *patterns, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (glob_match_any_case(patterns[i], slice_of(name)))
            return true;
    return false;
}

void config_get(const struct config *config, const struct slice *patterns, size_t count,
                config_value_fn *visit, void *context)
{
    struct buffer value = {0};
    for (const struct directive *row = directives; row < directives + directive_count; row++) {
        const char *names[] = {row->name, row->alias};
        for (size_t i = 0; i < COUNT_OF(names); i++) {
            if (names[i] == NULL || (row->flags & UNLISTED) != 0 ||
                !matches_any(names[i], patterns, count))
                continue;
            value.len = 0;
            directive_format(config, (struct value_output){row, false, &value});
            visit(context, slice_of(names[i]), buffer_slice(&value));
        }
    }
    buffer_free(&value);
}

void config_format(const struct config *config, const char *name, struct buffer *value)
{
    directive_format(config, (struct value_output){directive_find(slice_of(name)), false, value});
}

bool config_is_secret(struct slice name)
{
    const struct directive *directive = directive_find(name);
    return directive != NULL && (directive->flags & SECRET) != 0;
}

void config_list_inert(const struct config *config, struct buffer *names)
{
    const char *separator = "";
    for (const struct directive *row = directives; row < directives + directive_count; row++) {
        if ((row->flags & NO_FIELD) != 0 && row->refusal == NULL &&
            directive_state(config, row)->given) {
            buffer_printf(names, "%s%s", separator, row->name);
            separator = ", ";
        }
    }
}

void config_set_replicaof(struct config *config, struct slice host, int port)
{
    char *copy = memory_copy_text(host);
    free(config->replicaof.host);
    config->replicaof = (struct config_address){copy, host.len > 0 ? port : 0};
    directive_state(config, directive_find(SLICE("replicaof")))->is_left_to_file = false;
}
