/* One Sentinel client's commands and subscriptions, without I/O. */
#pragma once

#include "proto/reply.h"
#include "tools/lab/cluster/control.h"

struct session {
    struct lab *lab;
    struct control *control;
    struct reply out;
    json_t *channels; /* names as keys */
    json_t *patterns;
    bool leaving; /* to be closed once `out` is sent */
};

struct session session_begin(struct lab *lab, struct control *control);
void session_end(struct session *session);
void session_answer(struct session *session, const struct slice *arguments, size_t count);
/* Publishes +switch-master, if the client has subscribed to it. */
void session_announce_switch(struct session *session, struct slice message);
