#include "tools/lab/scenario/expect.h"

#include "proto/memory.h"
#include "tools/common/text.h"

#include <ctype.h>

bool word_expand(const struct word *word, const json_t *variables, struct buffer *out,
                 struct failure *failure)
{
    for (size_t at = 0; at < word->len; at++) {
        const char *name = word->text + at + 1;
        size_t len = 0;
        while (word->text[at] == '$' && !word->quoted &&
               (isalnum((unsigned char)name[len]) || name[len] == '_'))
            len++;
        if (len == 0) {
            buffer_append_byte(out, word->text[at]);
            continue;
        }
        const json_t *value = json_object_getn(variables, name, len);
        if (value == NULL)
            return FAIL(failure, "$%.*s has no value: set it with let, or put the word in quotes",
                        (int)len, name);
        buffer_append(out, (struct slice){json_string_value(value), json_string_length(value)});
        at += len;
    }
    return true;
}

bool words_expand(struct run_of_words run, const json_t *variables, struct buffer *out,
                  struct failure *failure)
{
    for (size_t i = 0; i < run.count; i++) {
        buffer_append(out, i > 0 ? SLICE(" ") : SLICE(""));
        if (!word_expand(&run.words[i], variables, out, failure))
            return false;
    }
    return true;
}

static bool read_bound(struct slice text, int64_t *bound)
{
    char *copy = memory_copy_text(text);
    bool valid = text.len == 0 || text_to_integer(copy, bound);
    free(copy);
    return valid;
}

/* LOW..HIGH, of which one may be left out. */
static bool read_range(struct slice text, int64_t *low, int64_t *high)
{
    const char *dots = memmem(text.data, text.len, "..", 2);
    *low = INT64_MIN;
    *high = INT64_MAX;
    return dots != NULL && text.len > 2 &&
           read_bound((struct slice){text.data, (size_t)(dots - text.data)}, low) &&
           read_bound(slice_after(text, (size_t)(dots - text.data) + 2), high);
}

static bool take_keyword(struct run_of_words *run, const char *keyword, size_t operands_min)
{
    if (run->count < 1 + operands_min || !word_is(run->words, keyword))
        return false;
    run->words++;
    run->count--;
    return true;
}

static bool starts_with(struct slice text, struct slice prefix)
{
    return text.len >= prefix.len && slice_equal((struct slice){text.data, prefix.len}, prefix);
}

static bool matches(const struct outcome *outcome, struct slice wanted, bool is_literal)
{
    struct slice got = buffer_slice(&outcome->text);
    int64_t low, high, number = 0;
    if (!is_literal && read_range(wanted, &low, &high))
        return got.len > 0 && read_bound(got, &number) && number >= low && number <= high;
    if (!is_literal && (slice_is(wanted, "nil") || slice_is(wanted, "(nil)")))
        return outcome->is_nil;
    return !outcome->is_nil && slice_equal(got, wanted);
}

bool expectation_check(struct run_of_words expected, const struct outcome *outcome,
                       const json_t *variables, bool *holds, struct failure *failure)
{
    *holds = !outcome->is_error;
    if (expected.count == 0)
        return true;
    bool negated = take_keyword(&expected, "not", 1);
    bool wants_error = take_keyword(&expected, "error", 0);
    bool wants_part = take_keyword(&expected, "contains", 1);
    struct buffer wanted = {0};
    buffer_append(&wanted, wants_error && !wants_part ? SLICE("(error) ") : SLICE(""));
    bool expanded = words_expand(expected, variables, &wanted, failure);
    struct slice got = buffer_slice(&outcome->text);
    bool found;
    if (wants_part)
        found = memmem(got.data, got.len, text_of(&wanted), wanted.len) != NULL;
    else if (wants_error)
        found = starts_with(got, buffer_slice(&wanted));
    else
        found = matches(outcome, buffer_slice(&wanted), expected.words[0].quoted);
    buffer_free(&wanted);
    /* An error satisfies only a line that asks for one. */
    if (wants_error)
        *holds = (found && outcome->is_error) != negated;
    else
        *holds = found != negated && !outcome->is_error;
    return expanded;
}
