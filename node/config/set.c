/* CONFIG SET: all values or none, and the listeners that may refuse them. */
#include "node/config/directive.h"

#include "node/config/coordination.h"
#include "node/config/text_file.h"
#include "proto/glob.h"
#include "proto/memory.h"

struct listener {
    const char *patterns;
    config_listener_fn *run;
    void *context;
};

/* One name and value of a config_set(). */
struct assignment {
    const struct directive *directive;
    struct slice name;
    struct slice value;
    struct buffer previous; /* as a file would have it */
    bool is_implied;        /* by `coordinator` */
};

void config_listen(struct config *config, const char *patterns, config_listener_fn *listener,
                   void *context)
{
    *BUFFER_PUSH(&config->listeners, struct listener) =
        (struct listener){patterns, listener, context};
}

/* The first of the assignments that the listener cares about, or NULL. */
static const struct assignment *first_heard(const struct listener *listener,
                                            const struct assignment *assignments, size_t count)
{
    for (const char *rest = listener->patterns; *rest != '\0'; rest += strspn(rest, " ")) {
        struct slice pattern = {rest, strcspn(rest, " ")};
        for (size_t i = 0; i < count; i++)
            if (glob_match(pattern, slice_of(assignments[i].directive->name)))
                return &assignments[i];
        rest += pattern.len;
    }
    return NULL;
}

/* Runs listeners from the first up to `end`. Returns the index of one that refused, or `end`. */
static size_t run_listeners(const struct config *config, size_t end,
                            const struct assignment *assignments, size_t count,
                            struct buffer *cause)
{
    const struct listener *listeners = BUFFER_ITEMS(&config->listeners, struct listener);
    for (size_t i = 0; i < end; i++)
        if (first_heard(&listeners[i], assignments, count) != NULL &&
            !listeners[i].run(listeners[i].context, cause))
            return i;
    return end;
}

static void restore(struct config *config, const struct assignment *assignments, size_t count)
{
    struct text_words words = {0};
    struct buffer ignored = {0};
    for (size_t i = 0; i < count; i++) {
        text_split(&words, buffer_slice(&assignments[i].previous));
        directive_assign(config, (struct value_input){assignments[i].directive, words.items,
                                                      words.count, false, &ignored});
        text_words_free(&words);
    }
    buffer_free(&ignored);
}

static const char *why_not_settable(const struct config *config,
                                    const struct assignment *assignments, size_t index,
                                    bool privileged)
{
    const struct directive *directive = assignments[index].directive;
    if ((directive->flags & IMMUTABLE) != 0)
        return "can't set immutable config";
    if ((directive->flags & PROTECTED) != 0 && !privileged)
        return "can't set protected config";
    for (size_t i = 0; i < index; i++)
        if (assignments[i].directive == directive)
            return "duplicate parameter";
    return config_is_coordinated(config)
               ? coordination_refusal(config, directive, assignments[index].value)
               : NULL;
}

/* Returns the assignment at fault, after undoing the others, or NULL. */
static const struct assignment *assign_all(struct config *config, struct assignment *assignments,
                                           size_t count, bool privileged, struct buffer *cause)
{
    for (size_t i = 0; i < count; i++) {
        const char *why = why_not_settable(config, assignments, i, privileged);
        if (why != NULL) {
            buffer_printf(cause, "%s", why);
            return &assignments[i];
        }
    }
    for (size_t i = 0; i < count; i++) {
        struct assignment *each = &assignments[i];
        directive_format(config, (struct value_output){each->directive, true, &each->previous});
        if (!directive_assign(
                config, (struct value_input){each->directive, &each->value, 1, false, cause})) {
            restore(config, assignments, i);
            return each;
        }
    }
    size_t listener_count = BUFFER_COUNT(&config->listeners, struct listener);
    size_t accepted = run_listeners(config, listener_count, assignments, count, cause);
    if (accepted == listener_count)
        return NULL;
    restore(config, assignments, count);
    struct buffer ignored = {0};
    run_listeners(config, accepted + 1, assignments, count, &ignored);
    buffer_free(&ignored);
    return first_heard(&BUFFER_ITEMS(&config->listeners, struct listener)[accepted], assignments,
                       count);
}

static const struct assignment *find_assignment(const struct assignment *assignments, size_t count,
                                                const char *name)
{
    for (size_t i = 0; i < count; i++)
        if (strcmp(assignments[i].directive->name, name) == 0)
            return &assignments[i];
    return NULL;
}

/* Adds the defaults that come with a coordinator, if one is assigned. Returns the new count. */
static size_t add_implied(const struct config *config, struct assignment *assignments, size_t count)
{
    const struct assignment *urls = find_assignment(assignments, count, "coordinator");
    if (urls == NULL || memchr(urls->value.data, ':', urls->value.len) == NULL)
        return count;
    for (size_t i = 0; i < IMPLIED_DEFAULT_COUNT; i++) {
        struct slice name = slice_of(coordinated_defaults[i].name);
        const struct directive *directive = directive_find(name);
        if (!directive_state(config, directive)->given &&
            find_assignment(assignments, count, directive->name) == NULL)
            assignments[count++] = (struct assignment){
                directive, name, slice_of(coordinated_defaults[i].value), .is_implied = true};
    }
    return count;
}

bool config_set(struct config *config, const struct slice *words, size_t count, bool privileged,
                struct buffer *error)
{
    count /= 2;
    struct assignment *assignments =
        memory_zeroed(count + IMPLIED_DEFAULT_COUNT, sizeof(*assignments));
    for (size_t i = 0; i < count; i++) {
        struct slice name = words[2 * i];
        assignments[i] = (struct assignment){directive_find(name), name, .value = words[2 * i + 1]};
        if (assignments[i].directive == NULL) {
            buffer_printf(error, "Unknown option or number of arguments for CONFIG SET - '%.*s'",
                          SLICE_FORMAT(name));
            free(assignments);
            return false;
        }
    }
    count = add_implied(config, assignments, count);
    struct buffer cause = {0};
    const struct assignment *failed = assign_all(config, assignments, count, privileged, &cause);
    if (failed != NULL)
        buffer_printf(error, "CONFIG SET failed (possibly related to argument '%.*s') - %.*s",
                      SLICE_FORMAT(failed->name), SLICE_FORMAT(buffer_slice(&cause)));
    bool done = failed == NULL;
    for (size_t i = 0; i < count; i++) {
        struct directive_state *state = directive_state(config, assignments[i].directive);
        if (done) {
            state->given = !assignments[i].is_implied;
            state->is_left_to_file = assignments[i].is_implied;
        }
        buffer_free(&assignments[i].previous);
    }
    /* The next start would refuse the line that an included file may have. */
    if (config_is_coordinated(config))
        directive_state(config, directive_find(SLICE("replicaof")))->is_left_to_file = false;
    buffer_free(&cause);
    free(assignments);
    return done;
}
