/* Turns a row's line of syntax into the tree of arguments that redis-cli makes its hints from.
 * Words in capitals are keywords; [a] is optional, <a|b> a choice, and "a [a ...]" repeats. */
#include "node/admin/catalog/describe.h"
#include "node/admin/common/internal.h"
#include "proto/field.h"

#include <ctype.h>

#define ELLIPSIS " ..."

struct argument {
    struct slice text;
    bool is_optional;
    bool is_multiple;
};

/* What comes before the first such mark outside brackets. */
static struct slice up_to(struct slice text, char mark)
{
    size_t len = 0;
    for (int depth = 0; len < text.len && (depth > 0 || text.data[len] != mark); len++)
        depth += (strchr("[<", text.data[len]) != NULL) - (strchr("]>", text.data[len]) != NULL);
    return (struct slice){text.data, len};
}

/* What comes after a leading part and the mark that ends it. */
static struct slice beyond(struct slice text, struct slice part)
{
    return slice_after(text, part.len + (part.len < text.len));
}

static bool is_word(struct slice term)
{
    return term.len > 0 && strchr("[<.", term.data[0]) == NULL && up_to(term, '|').len == term.len;
}

static bool is_keyword(struct slice term)
{
    return is_word(term) && !islower((unsigned char)term.data[0]);
}

/* The length of a, if the text starts with "a [a ...]". */
static size_t repeated_len(struct slice text)
{
    for (struct slice rest = text; rest.len > 0;) {
        rest = beyond(rest, up_to(rest, ' '));
        size_t len = text.len - rest.len - 1;
        if (rest.len >= len + strlen("[" ELLIPSIS "]") && rest.data[0] == '[' &&
            memcmp(rest.data + 1, text.data, len) == 0 &&
            memcmp(rest.data + 1 + len, ELLIPSIS "]", strlen(ELLIPSIS "]")) == 0)
            return len;
    }
    return 0;
}

/* The first argument of a sequence: a repetition, a keyword with its value, or one term. */
static struct slice first_argument(struct slice text)
{
    size_t len = repeated_len(text);
    if (len > 0)
        return (struct slice){text.data, 2 * len + strlen(" [" ELLIPSIS "]")};
    struct slice first = up_to(text, ' ');
    struct slice rest = beyond(text, first);
    struct slice second = up_to(rest, ' ');
    if (is_keyword(first) && is_word(second) && !is_keyword(second) && repeated_len(rest) == 0)
        first.len += 1 + second.len;
    return first;
}

static bool unwrap(struct argument *argument)
{
    struct slice *text = &argument->text;
    size_t len = repeated_len(*text);
    if (len > 0 && first_argument(*text).len == text->len) {
        text->len = len;
        argument->is_multiple = true;
    } else if (text->len > strlen(ELLIPSIS) &&
               slice_is(slice_after(*text, text->len - strlen(ELLIPSIS)), ELLIPSIS)) {
        text->len -= strlen(ELLIPSIS);
        argument->is_multiple = true;
    } else if (text->len > 2 && strchr("[<", text->data[0]) != NULL &&
               up_to(*text, ' ').len == text->len && up_to(*text, '|').len == text->len) {
        argument->is_optional |= text->data[0] == '[';
        *text = (struct slice){text->data + 1, text->len - 2};
    } else {
        return false;
    }
    return true;
}

static void reply_parts(struct reply *reply, struct slice text, bool are_choices);

/* NOLINTNEXTLINE(misc-no-recursion): as deep as the brackets in the table. */
static void reply_argument(struct reply *reply, struct argument argument)
{
    while (unwrap(&argument))
        continue;
    struct slice text = argument.text;
    struct slice first = up_to(text, ' ');
    bool is_choice = up_to(text, '|').len < text.len;
    bool is_compound = is_choice || first_argument(text).len < text.len;
    bool has_keyword = !is_compound && is_keyword(first);
    bool has_flags = argument.is_optional || argument.is_multiple;
    struct slice name = has_keyword && first.len < text.len ? beyond(text, first) : text;

    reply_map(reply, 2 + (size_t)(is_compound + has_keyword + has_flags));
    field_bulk(reply, "name", name);
    if (is_compound)
        field_text(reply, "type", is_choice ? "oneof" : "block");
    else if (is_keyword(name))
        field_text(reply, "type", "pure-token");
    else
        field_text(reply, "type", slice_is(name, "key") ? "key" : "string");
    if (has_keyword)
        field_bulk(reply, "token", first);
    if (has_flags) {
        const struct named_flag flags[] = {
            {"optional", argument.is_optional},
            {"multiple", argument.is_multiple},
            {"multiple_token", argument.is_multiple && has_keyword},
        };
        reply_text(reply, "flags");
        reply_flags(reply, flags, COUNT_OF(flags), reply_status);
    }
    if (is_compound)
        reply_parts(reply, text, is_choice);
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static void reply_parts(struct reply *reply, struct slice text, bool are_choices)
{
    reply_text(reply, "arguments");
    size_t mark = reply->bytes.len;
    size_t count = 0;
    for (; text.len > 0; count++) {
        struct slice part = are_choices ? up_to(text, '|') : first_argument(text);
        reply_argument(reply, (struct argument){.text = part});
        text = beyond(text, part);
    }
    reply_aggregate_at(reply, mark, AGGREGATE_ARRAY, count);
}

/* The subcommands must follow. */
static void begin_docs(struct reply *reply, const struct served_command *command)
{
    const struct command *row = command->row;
    bool has_arguments = row->syntax != NULL && row->syntax[0] != '\0';
    reply_text(reply, command->full_name);
    reply_map(reply, 2 + (size_t)(has_arguments + (command->subcommand_count > 0)));
    field_text(reply, "summary", row->summary != NULL ? row->summary : "");
    field_text(reply, "group", command->group->name);
    if (has_arguments)
        reply_parts(reply, slice_of(row->syntax), false);
    if (command->subcommand_count > 0) {
        reply_text(reply, "subcommands");
        reply_map(reply, command->subcommand_count);
    }
}

void command_reply_docs(struct reply *reply, const struct served_command *command)
{
    for (size_t i = 0; i <= command->subcommand_count; i++)
        begin_docs(reply, &command[i]);
}
