#include "tools/lab/cluster/remote.h"

#include "proto/memory.h"
#include "tools/lab/cluster/folder.h"
#include "tools/lab/cluster/status.h"

#include <sys/socket.h>
#include <unistd.h>

enum {
    ANSWER_BYTES = 256 << 10
};

static void explain_absence(const char *folder, struct failure *failure)
{
    enum folder_state state = folder_state_of(folder);
    if (state == FOLDER_LEFT_OVER)
        failure_set(failure, "the lab in %s was killed: clear what it left with `lapse-lab down`",
                    folder);
    else if (state == FOLDER_IN_USE)
        failure_set(failure, "the lab in %s is starting or stopping", folder);
    else
        failure_set(failure, "no lab is running in %s: start one with `lapse-lab up`", folder);
}

static int send_request(const char *folder, const char *const *words, size_t count,
                        struct failure *failure)
{
    json_t *list = json_array();
    bool is_text = true;
    for (size_t i = 0; i < count; i++)
        is_text = json_array_append_new(list, json_string(words[i])) == 0 && is_text;
    char *packet = is_text ? json_dumps(list, JSON_COMPACT) : NULL;
    json_decref(list);
    if (packet == NULL) {
        failure_set(failure, "an argument is not valid UTF-8");
        return -1;
    }
    int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    if (!folder_attach_socket(folder, fd, false) ||
        send(fd, packet, strlen(packet), MSG_NOSIGNAL) < 0) {
        explain_absence(folder, failure);
        close(fd);
        fd = -1;
    }
    free(packet);
    return fd;
}

json_t *remote_order(const char *folder, const char *const *words, size_t count,
                     struct failure *failure)
{
    int fd = send_request(folder, words, count, failure);
    if (fd < 0)
        return NULL;
    char *packet = memory_allocate(ANSWER_BYTES);
    ssize_t len = recv(fd, packet, ANSWER_BYTES, 0);
    json_t *answer = len > 0 ? json_loadb(packet, (size_t)len, 0, NULL) : NULL;
    free(packet);
    close(fd);
    if (answer != NULL && json_object_get(answer, "error") == NULL)
        return answer;
    failure_set(failure, "%s",
                answer != NULL ? status_text(answer, "error") : "the lab ended before it answered");
    json_decref(answer);
    return NULL;
}

json_t *remote_status(const char *folder, struct failure *failure)
{
    json_t *answer = remote_order(folder, (const char *[]){"status"}, 1, failure);
    json_t *status = json_incref(json_object_get(answer, "status"));
    json_decref(answer);
    return status;
}

bool remote_stop(const char *folder, struct failure *failure)
{
    int fd = send_request(folder, (const char *[]){"down"}, 1, failure);
    if (fd < 0)
        return false;
    char nothing;
    recv(fd, &nothing, 1, 0);
    close(fd);
    return true;
}
