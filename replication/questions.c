/* Questions for fresh reads. One goes up the chain to the primary, and its answer comes down in the
 * stream, behind every change that the primary had made by then. */
#include "replication/internal.h"

/* Reads that come while a question is out share the next, which leaves after the answer. On a slow
 * link it leaves after this long, so that they do not wait for two round trips. */
#define QUESTION_SPACING_US US_PER_MS

enum {
    /* One turn takes an answer in, and the next serves its reads. By the third their clients may be
     * back, and share the question of those that came meanwhile. */
    TURNS_AFTER_ANSWER = 2,
    /* More is not added to the output of a link that is stuck. */
    UNSENT_BYTES_MAX = 128 << 10,
    OPEN_QUESTIONS_MAX = 1024,
};

/* A replica's question, and the one of this node that will settle it. */
struct open_question {
    uint64_t number;
    uint64_t own_number;
};

uint64_t replication_ask(struct replication *replication)
{
    struct questions *questions = &replication->questions;
    replication->wake_at_us = monotonic_us(replication);
    return questions->wanted = questions->sent_count + 1;
}

static void ask_if_wanted(struct replication *replication)
{
    struct questions *questions = &replication->questions;
    struct link *link = replication->upstream.stream;
    if (questions->wanted <= questions->asked || !replication_follows_primary(replication) ||
        !replication->upstream.takes_questions || feed_own_bytes(&link->output) > UNSENT_BYTES_MAX)
        return;
    bool is_out = questions->asked > questions->answered;
    if ((is_out || questions->turns_to_skip > 0) &&
        !replication_is_due(replication, questions->asked_at_us + QUESTION_SPACING_US)) {
        if (!is_out)
            replication->wake_at_us = monotonic_us(replication);
        return;
    }
    questions->asked = ++questions->sent_count;
    questions->asked_at_us = monotonic_us(replication);
    replication->stats.questions_sent++;
    struct frame frame;
    frame.type = FRAME_QUESTION;
    frame.question = (struct question){.number = questions->asked};
    link_send(link, &frame);
}

bool questions_receive_answer(struct replication *replication, struct question answer)
{
    struct questions *questions = &replication->questions;
    if (answer.number <= questions->answered || answer.number > questions->asked ||
        answer.stamp.epoch == 0)
        return false;
    questions->answered = answer.number;
    questions->turns_to_skip = TURNS_AFTER_ANSWER;
    replica_note_stamp(replication, answer.stamp);
    return true;
}

void questions_receive(struct link *link, uint64_t number)
{
    struct open_question question = {number, replication_ask(link->replication)};
    size_t count = BUFFER_COUNT(&link->open_questions, struct open_question);
    const struct open_question *open = BUFFER_ITEMS(&link->open_questions, struct open_question);
    /* An answer serves all earlier questions too. */
    if (count == OPEN_QUESTIONS_MAX ||
        (count > 0 && open[count - 1].own_number == question.own_number))
        link->open_questions.len -= sizeof question;
    *BUFFER_PUSH(&link->open_questions, struct open_question) = question;
}

static void answer_what_is_settled(struct link *link)
{
    struct replication *replication = link->replication;
    uint64_t settled =
        replication_serves_as_primary(replication) ? UINT64_MAX : replication->questions.answered;
    const struct open_question *open = BUFFER_ITEMS(&link->open_questions, struct open_question);
    size_t count = 0;
    while (count < BUFFER_COUNT(&link->open_questions, struct open_question) &&
           open[count].own_number <= settled)
        count++;
    if (count == 0 || feed_own_bytes(&link->output) > UNSENT_BYTES_MAX)
        return;
    struct frame frame;
    frame.type = FRAME_ANSWER;
    frame.question = (struct question){open[count - 1].number, clock_stamp(&replication->clock)};
    link_send(link, &frame);
    buffer_drop_front(&link->open_questions, count * sizeof *open);
    replication->stats.answers_sent++;
}

void questions_tick(struct replication *replication)
{
    if (replication->questions.wanted == 0)
        return;
    ask_if_wanted(replication);
    struct link *link;
    TAILQ_FOREACH (link, &replication->links, in_replication) {
        if (link->state == LINK_FEEDING)
            answer_what_is_settled(link);
    }
}
