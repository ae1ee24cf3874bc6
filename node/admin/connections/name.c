#include "node/admin/connections/name.h"

#include "proto/memory.h"

/* SLOWLOG and ACL LOG keep copies, which outlast the client. */
enum {
    LABEL_LEN_MAX = 1024
};

bool call_is_label(struct call *call, struct slice text, struct slice subject)
{
    if (text.len > LABEL_LEN_MAX) {
        reply_errorf(call->reply, "ERR %.*s cannot be longer than %d bytes.", SLICE_FORMAT(subject),
                     LABEL_LEN_MAX);
        return false;
    }
    for (size_t i = 0; i < text.len; i++) {
        if (text.data[i] < '!' || text.data[i] > '~') {
            reply_errorf(call->reply,
                         "ERR %.*s cannot contain spaces, newlines or special characters.",
                         SLICE_FORMAT(subject));
            return false;
        }
    }
    return true;
}

bool call_is_client_name(struct call *call, struct slice text)
{
    return call_is_label(call, text, SLICE("Client names"));
}

void label_replace(char **label, struct slice text)
{
    free(*label);
    *label = text.len > 0 ? memory_copy_text(text) : NULL;
}
