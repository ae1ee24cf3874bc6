/* The kinds of value that have several parts. */
#include "node/config/directive.h"

#include "node/config/machine_memory.h"
#include "proto/memory.h"
#include "proto/number.h"

#include <inttypes.h>
#include <limits.h>

static void write_nothing(const struct value_output *output)
{
    value_write_word(output, SLICE(""));
}

static void release_bind(void *field)
{
    struct text_list *list = field;
    for (size_t i = 0; i < list->count; i++)
        free(list->items[i]);
    free((void *)list->items);
}

static bool parse_bind(const struct value_input *input, void *field)
{
    if (input->count > CONFIG_LIST_MAX)
        return value_refuse(input, "Too many bind addresses specified.");
    struct text_list list = {memory_zeroed(input->count + 1, sizeof(char *)), input->count};
    for (size_t i = 0; i < input->count; i++) {
        if (!value_replace_text(input, input->words[i], &list.items[i])) {
            release_bind(&list);
            return false;
        }
    }
    release_bind(field);
    *(struct text_list *)field = list;
    return true;
}

static void format_bind(const struct value_output *output, const void *field)
{
    const struct text_list *list = field;
    if (list->count == 0)
        write_nothing(output);
    for (size_t i = 0; i < list->count; i++) {
        if (i > 0)
            buffer_append_byte(output->text, ' ');
        value_write_word(output, slice_of(list->items[i]));
    }
}

static bool parse_address(const struct value_input *input, void *field)
{
    struct config_address *address = field;
    if (input->count != 0 && input->count != 2)
        return value_refuse(input, "expected a host and a port");
    bool none =
        input->count == 0 || (slice_is(input->words[0], "no") && slice_is(input->words[1], "one"));
    int64_t port = 0;
    if (!none && !value_read_integer(input->words[1], 0, 65535, &port))
        return value_refuse(input, "Invalid master port");
    if (!value_replace_text(input, none ? SLICE("") : input->words[0], &address->host))
        return false;
    address->port = (int)port;
    return true;
}

static void format_address(const struct value_output *output, const void *field)
{
    const struct config_address *address = field;
    if (address->host[0] != '\0') {
        value_write_word(output, slice_of(address->host));
        buffer_printf(output->text, " %d", address->port);
    } else if (output->for_file) {
        buffer_append(output->text, SLICE("no one"));
    }
}

static void release_address(void *field)
{
    free(((struct config_address *)field)->host);
}

static bool has_rule(const struct save_rules *rules, struct save_rule rule)
{
    for (size_t i = 0; i < rules->count; i++)
        if (rules->items[i].seconds == rule.seconds && rules->items[i].changes == rule.changes)
            return true;
    return false;
}

/* The first `save` line replaces the defaults, and further lines add to it. A rule counts once, or
 * that of a flag would be added again after each CONFIG REWRITE. */
static bool parse_save(const struct value_input *input, void *field)
{
    struct save_rules rules = {0};
    if (input->repeated && input->count > 0)
        rules = *(struct save_rules *)field;
    for (size_t i = 0; i < input->count; i += 2) {
        struct save_rule rule;
        if (i + 1 == input->count ||
            !value_read_integer(input->words[i], 1, INT_MAX, &rule.seconds) ||
            !value_read_integer(input->words[i + 1], 0, INT64_MAX, &rule.changes))
            return value_refuse(input, "Invalid save parameters");
        if (has_rule(&rules, rule))
            continue;
        if (rules.count == CONFIG_LIST_MAX)
            return value_refuse(input, "at most %d save rules are allowed", CONFIG_LIST_MAX);
        rules.items[rules.count++] = rule;
    }
    *(struct save_rules *)field = rules;
    return true;
}

static void format_save(const struct value_output *output, const void *field)
{
    const struct save_rules *rules = field;
    if (rules->count == 0)
        write_nothing(output);
    for (size_t i = 0; i < rules->count; i++)
        buffer_printf(output->text, "%s%" PRId64 " %" PRId64, i > 0 ? " " : "",
                      rules->items[i].seconds, rules->items[i].changes);
}

static const char *const output_classes[OUTPUT_CLASS_COUNT] = {"normal", "slave", "pubsub"};

static size_t find_output_class(struct slice name)
{
    size_t class = 0;
    while (class < OUTPUT_CLASS_COUNT && !slice_is(name, output_classes[class]))
        class += 1;
    return slice_is(name, "replica") ? OUTPUT_REPLICA : class;
}

/* Classes that are not named keep their limits. */
static bool parse_output_limits(const struct value_input *input, void *field)
{
    if (input->count % 4 != 0)
        return value_refuse(input, "Wrong number of arguments in buffer limit configuration.");
    struct output_limit limits[OUTPUT_CLASS_COUNT];
    memcpy(limits, field, sizeof(limits));
    for (const struct slice *word = input->words; word < input->words + input->count; word += 4) {
        size_t class = find_output_class(word[0]);
        if (class == OUTPUT_CLASS_COUNT)
            return value_refuse(input,
                                "Invalid client class specified in buffer limit configuration.");
        if (!value_read_bytes(word[1], &limits[class].hard_bytes) ||
            !value_read_bytes(word[2], &limits[class].soft_bytes) ||
            !value_read_integer(word[3], 0, INT_MAX, &limits[class].soft_seconds))
            return value_refuse(input, "Error in hard, soft or soft_seconds setting in buffer "
                                       "limit configuration.");
    }
    memcpy(field, limits, sizeof(limits));
    return true;
}

static void format_output_limits(const struct value_output *output, const void *field)
{
    const struct output_limit *limits = field;
    for (size_t i = 0; i < OUTPUT_CLASS_COUNT; i++) {
        buffer_printf(output->text, "%s%s ", i > 0 ? " " : "", output_classes[i]);
        value_write_bytes(output, limits[i].hard_bytes);
        buffer_append_byte(output->text, ' ');
        value_write_bytes(output, limits[i].soft_bytes);
        buffer_printf(output->text, " %" PRId64, limits[i].soft_seconds);
    }
}

#define EVENT_CLASSES_ALL "g$lshzxetda"
#define EVENT_CLASSES EVENT_CLASSES_ALL "nKEm"
/* Redis has these too. Whoever asks for them would wait in vain. */
#define EVENT_CLASSES_LACKED "ocSTIV"

static uint64_t event_bits(const char *letters)
{
    uint64_t bits = 0;
    for (; *letters != '\0'; letters++)
        bits |= NOTIFY_BIT(*letters);
    return bits;
}

static bool parse_events(const struct value_input *input, void *field)
{
    struct slice letters = input->words[0];
    uint64_t bits = 0;
    for (size_t i = 0; i < letters.len; i++) {
        char letter = letters.data[i];
        if (letter == 'A')
            bits |= event_bits(EVENT_CLASSES_ALL);
        else if (letter != '\0' && strchr(EVENT_CLASSES, letter) != NULL)
            bits |= NOTIFY_BIT(letter);
        else if (letter != '\0' && strchr(EVENT_CLASSES_LACKED, letter) != NULL)
            return value_refuse(input, "events of class '%c' are not supported", letter);
        else
            return value_refuse(input, "Invalid event class character. Use 'Ag$lshzxeKEtmdna'.");
    }
    *(uint64_t *)field = bits;
    return true;
}

static void format_events(const struct value_output *output, const void *field)
{
    uint64_t bits = *(const uint64_t *)field;
    uint64_t all = event_bits(EVENT_CLASSES_ALL);
    if (bits == 0)
        write_nothing(output);
    if (((bits | NOTIFY_BIT('a')) & all) == all) {
        buffer_append_byte(output->text, 'A');
        bits &= ~all;
    }
    for (const char *letter = EVENT_CLASSES; *letter != '\0'; letter++)
        if ((bits & NOTIFY_BIT(*letter)) != 0)
            buffer_append_byte(output->text, *letter);
}

static bool parse_memory_share(const struct value_input *input, void *field)
{
    struct slice word = input->words[0];
    struct memory_share share = {0};
    int64_t percent;
    if (word.len > 0 && word.data[word.len - 1] == '%') {
        if (!value_read_integer((struct slice){word.data, word.len - 1}, 0, 100, &percent))
            return value_refuse(input, "percentage argument must be between 0 and 100");
        share.percent = (unsigned)percent;
    } else if (!value_read_bytes(word, &share.bytes)) {
        return value_refuse(input, "argument must be a memory or percent value");
    }
    *(struct memory_share *)field = share;
    return true;
}

static void format_memory_share(const struct value_output *output, const void *field)
{
    const struct memory_share *share = field;
    if (share->percent > 0)
        buffer_printf(output->text, "%u%%", share->percent);
    else
        value_write_bytes(output, share->bytes);
}

static bool parse_memory_limit(const struct value_input *input, void *field)
{
    struct memory_share *share = field;
    if (!parse_memory_share(input, share))
        return false;
    if (share->percent > 0)
        share->bytes = machine_memory_limit("") / 100 * share->percent;
    return true;
}

/* Monitoring tools expect a number from CONFIG GET maxmemory. */
static void format_memory_limit(const struct value_output *output, const void *field)
{
    if (output->for_file)
        format_memory_share(output, field);
    else
        value_write_bytes(output, ((const struct memory_share *)field)->bytes);
}

static bool parse_expired_stream(const struct value_input *input, void *field)
{
    struct expired_stream *stream = field;
    int64_t max_length = 0;
    if (input->count != 0 &&
        (input->count != 2 || !value_read_integer(input->words[1], 1, INT64_MAX, &max_length)))
        return value_refuse(input, "expected a key and a positive maximum length, or \"\"");
    stream->max_length = max_length;
    stream->key.len = 0;
    if (input->count > 0)
        buffer_append(&stream->key, input->words[0]);
    return true;
}

static void format_expired_stream(const struct value_output *output, const void *field)
{
    const struct expired_stream *stream = field;
    if (stream->max_length == 0) {
        write_nothing(output);
        return;
    }
    /* A key may hold spaces, so it is quoted for CONFIG GET too. */
    struct value_output quoted = {output->directive, true, output->text};
    value_write_word(&quoted, buffer_slice(&stream->key));
    buffer_printf(output->text, " %" PRId64, stream->max_length);
}

static void release_expired_stream(void *field)
{
    buffer_free(&((struct expired_stream *)field)->key);
}

static bool parse_percentiles(const struct value_input *input, void *field)
{
    struct percentiles list = {.count = input->count};
    if (list.count > CONFIG_LIST_MAX)
        return value_refuse(input, "at most %d percentiles are allowed", CONFIG_LIST_MAX);
    for (size_t i = 0; i < list.count; i++) {
        if (!number_parse_double(input->words[i], &list.items[i]) || list.items[i] < 0 ||
            list.items[i] > 100)
            return value_refuse(input, "percentiles must be numbers from 0 to 100");
    }
    *(struct percentiles *)field = list;
    return true;
}

static void format_percentiles(const struct value_output *output, const void *field)
{
    const struct percentiles *list = field;
    if (list->count == 0)
        write_nothing(output);
    for (size_t i = 0; i < list->count; i++)
        buffer_printf(output->text, "%s%.10g", i > 0 ? " " : "", list->items[i]);
}

const struct value_kind kind_percentiles = {parse_percentiles, format_percentiles, NULL, true};
const struct value_kind kind_bind = {parse_bind, format_bind, release_bind, true};
const struct value_kind kind_address = {parse_address, format_address, release_address, true};
const struct value_kind kind_save = {parse_save, format_save, NULL, true};
const struct value_kind kind_output_limits = {parse_output_limits, format_output_limits, NULL,
                                              true};
const struct value_kind kind_events = {parse_events, format_events, NULL, false};
const struct value_kind kind_memory_share = {parse_memory_share, format_memory_share, NULL, false};
const struct value_kind kind_memory_limit = {parse_memory_limit, format_memory_limit, NULL, false};
const struct value_kind kind_expired_stream = {parse_expired_stream, format_expired_stream,
                                               release_expired_stream, true};
