#include "cluster-tests/bench/load/workload.h"

#include "cluster-tests/bench/load/template.h"
#include "proto/memory.h"
#include "proto/slots.h"

#include <endian.h>
#include <math.h>

/* Values start at a random place in a pool of letters, so that they differ and do not compress. */
#define VALUE_STARTS (1 << 18)
#define VALUE_FRAMING_MAX 32

struct workload {
    const struct options *options;
    struct request_template *templates;
    char *letters;
    uint64_t *keys; /* for --slots-below */
    uint64_t random_state;
    uint64_t requests_made;
    double zipf_span;
};

/* SplitMix64's finish. It is one to one, so different numbers give different keys. */
static uint64_t scramble(uint64_t number)
{
    number = (number ^ (number >> 30)) * 0xbf58476d1ce4e5b9;
    number = (number ^ (number >> 27)) * 0x94d049bb133111eb;
    return number ^ (number >> 31);
}

static uint64_t draw_below(struct workload *workload, uint64_t limit)
{
    workload->random_state += 0x9e3779b97f4a7c15;
    return (uint64_t)(((unsigned __int128)scramble(workload->random_state) * limit) >> 64);
}

/* Inverts the continuous form of the law, which needs no table however many keys there are. */
static uint64_t draw_zipf(struct workload *workload)
{
    const struct options *options = workload->options;
    double share = (double)draw_below(workload, 1ULL << 53) * 0x1p-53;
    uint64_t rank = (uint64_t)pow(1 + share * workload->zipf_span, 1 / (1 - options->zipf));
    return (rank < options->keys ? rank : options->keys) - 1;
}

static uint64_t draw_key(struct workload *workload)
{
    const struct options *options = workload->options;
    if (options->sequential)
        return workload->requests_made / options->members % options->keys;
    return options->zipf > 0 ? draw_zipf(workload) : draw_below(workload, options->keys);
}

static uint64_t draw_member(struct workload *workload)
{
    uint64_t members = workload->options->members;
    return workload->options->sequential ? workload->requests_made % members
                                         : draw_below(workload, members);
}

/* All eight digits at once: the generator has about 100 ns for a whole request. */
static void write_hex(char *target, uint32_t number)
{
    uint64_t digits = number;
    digits = (digits | digits << 16) & 0x0000ffff0000ffff;
    digits = (digits | digits << 8) & 0x00ff00ff00ff00ff;
    digits = (digits | digits << 4) & 0x0f0f0f0f0f0f0f0f;
    uint64_t is_letter = ((digits + 0x0606060606060606) >> 4) & 0x0101010101010101;
    digits = htobe64(digits + 0x3030303030303030 + is_letter * ('a' - '0' - 10));
    memcpy(target, &digits, sizeof(digits));
}

static void write_key(char *target, uint64_t key)
{
    write_hex(target, (uint32_t)(key >> 32));
    write_hex(target + 8, (uint32_t)key);
}

static void write_decimal(char *target, size_t width, uint64_t number)
{
    for (; width > 0; number /= 10)
        target[--width] = (char)('0' + number % 10);
}

static char *write_value(struct workload *workload, char *target)
{
    const struct options *options = workload->options;
    size_t size =
        options->value_min + draw_below(workload, options->value_max - options->value_min + 1);
    size_t width = 1;
    for (size_t rest = size; rest >= 10; rest /= 10)
        width++;
    *target++ = '$';
    write_decimal(target, width, size);
    target = slice_copy_to(target + width, SLICE("\r\n"));
    const char *start = workload->letters + draw_below(workload, VALUE_STARTS);
    return slice_copy_to(slice_copy_to(target, (struct slice){start, size}), SLICE("\r\n"));
}

/* Returns the byte after the field. */
static char *write_field(struct workload *workload, struct workload_cursor *cursor,
                         const struct field *field, char *target)
{
    switch (field->kind) {
    case FIELD_KEY:
        cursor->key = draw_key(workload);
        cursor->key =
            workload->keys != NULL ? workload->keys[cursor->key] : scramble(cursor->key + 1);
        __attribute__((fallthrough));
    case FIELD_SAME_KEY:
        write_key(target, cursor->key);
        break;
    case FIELD_MEMBER:
        cursor->member = draw_member(workload);
        __attribute__((fallthrough));
    case FIELD_SAME_MEMBER:
        write_hex(target, (uint32_t)(cursor->member + 1) * 0x9e3779b1);
        break;
    case FIELD_NUMBER:
        write_decimal(target, field->width, field->least + draw_below(workload, field->choices));
        break;
    case FIELD_VALUE:
        return write_value(workload, target);
    }
    return target + field->width;
}

void workload_append(struct workload *workload, struct workload_cursor *cursor,
                     struct buffer *output)
{
    const struct request_template *template = &workload->templates[cursor->template];
    const struct field *fields = BUFFER_ITEMS(&template->fields, struct field);
    size_t field_count = BUFFER_COUNT(&template->fields, struct field);
    size_t field_max = workload->options->value_max + VALUE_FRAMING_MAX;
    char *target = buffer_reserve(output, template->bytes.len + field_count * field_max);
    size_t copied = 0;
    for (size_t i = 0; i < field_count; i++) {
        target = mempcpy(target, template->bytes.data + copied, fields[i].offset - copied);
        target = write_field(workload, cursor, &fields[i], target);
        copied = fields[i].offset + fields[i].width;
    }
    target = mempcpy(target, template->bytes.data + copied, template->bytes.len - copied);
    output->len = (size_t)(target - output->data);

    workload->requests_made++;
    if (++cursor->repeats == template->repeats) {
        cursor->repeats = 0;
        if (++cursor->template == (size_t)workload->options->template_count)
            cursor->template = 0;
    }
}

void workload_append_plain(const char *command, struct buffer *output)
{
    struct request_template template = template_parse(command);
    buffer_append(output, buffer_slice(&template.bytes));
    template_free(&template);
}

static uint64_t *keys_in_slots(const struct options *options)
{
    uint64_t *keys = memory_zeroed(options->keys, sizeof *keys);
    char name[] = "key:0123456789abcdef";
    for (uint64_t count = 0, number = 1; count < options->keys; number++) {
        keys[count] = scramble(number);
        write_key(name + strlen("key:"), keys[count]);
        count += slot_of_key(slice_of(name)) < options->slots_below;
    }
    return keys;
}

struct workload *workload_new(const struct options *options)
{
    static const char alphabet[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
    struct workload *workload = memory_zeroed(1, sizeof(*workload));
    workload->options = options;
    workload->keys = options->slots_below > 0 ? keys_in_slots(options) : NULL;
    workload->random_state = scramble(options->seed);
    workload->zipf_span = pow((double)options->keys + 1, 1 - options->zipf) - 1;
    workload->templates =
        memory_zeroed((size_t)options->template_count, sizeof(*workload->templates));
    for (int i = 0; i < options->template_count; i++)
        workload->templates[i] = template_parse(options->templates[i]);
    size_t letter_count = VALUE_STARTS + options->value_max;
    workload->letters = memory_allocate(letter_count);
    for (size_t i = 0; i < letter_count; i++)
        workload->letters[i] = alphabet[draw_below(workload, sizeof(alphabet) - 1)];
    return workload;
}

void workload_free(struct workload *workload)
{
    for (int i = 0; i < workload->options->template_count; i++)
        template_free(&workload->templates[i]);
    free(workload->templates);
    free(workload->letters);
    free(workload->keys);
    free(workload);
}
