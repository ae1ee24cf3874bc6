#include "tools/lab/host/harness.h"

#include "tools/common/text.h"
#include "tools/lab/cluster/remote.h"
#include "tools/lab/cluster/status.h"
#include "tools/lab/host/host.h"

#include <stdio.h>
#include <sys/wait.h>

enum {
    CRASH_LOG_LINES = 60
};

bool harness_start(struct harness *harness, const struct options *options, struct failure *failure)
{
    harness->folder = folder_temporary(options->folder);
    struct options own = *options;
    own.folder = harness->folder.text;
    if ((options->groups_given & OPTIONS_PORT) == 0)
        own.port = 0;
    pid_t pid = host_fork(&own, HOST_PRIVATE, failure);
    if (pid < 0)
        return false;
    harness->pid = pid;
    return harness_refresh(harness, failure);
}

bool harness_attach(struct harness *harness, const char *folder, struct failure *failure)
{
    return folder_resolve(folder, &harness->folder, failure) && harness_refresh(harness, failure);
}

static bool check_no_crash(const json_t *status, struct failure *failure)
{
    const json_t *nodes = json_object_get(status, "nodes");
    for (size_t i = 0; i < json_array_size(nodes); i++) {
        const json_t *node = json_array_get(nodes, i);
        if (*status_text(node, "crash") == '\0')
            continue;
        struct buffer tail = {0};
        file_read_tail(status_text(node, "log"), CRASH_LOG_LINES, &tail);
        fprintf(stderr, "The end of %s's log:\n%s\n", status_text(node, "name"), text_of(&tail));
        buffer_free(&tail);
        return FAIL(failure, "%s %s", status_text(node, "name"), status_text(node, "crash"));
    }
    return true;
}

bool harness_end(struct harness *harness, struct failure *failure)
{
    bool healthy = true;
    if (harness->pid != 0) {
        healthy = harness_refresh(harness, failure) && check_no_crash(harness->status, failure);
        int status = 0;
        kill(harness->pid, SIGTERM);
        waitpid(harness->pid, &status, 0);
        healthy = healthy && (status == 0 || FAIL(failure, "the lab's process ended badly"));
    }
    json_decref(harness->status);
    *harness = (struct harness){0};
    return healthy;
}

bool harness_order(struct harness *harness, const char *const *words, size_t count,
                   struct buffer *events, struct failure *failure)
{
    json_t *answer = remote_order(harness->folder.text, words, count, failure);
    if (answer == NULL)
        return false;
    const json_t *texts = json_object_get(answer, "events");
    for (size_t i = 0; events != NULL && i < json_array_size(texts); i++)
        buffer_printf(events, "%s%s", events->len > 0 ? "; " : "",
                      json_string_value(json_array_get(texts, i)));
    json_decref(harness->status);
    harness->status = json_incref(json_object_get(answer, "status"));
    json_decref(answer);
    return true;
}

bool harness_refresh(struct harness *harness, struct failure *failure)
{
    return harness_order(harness, (const char *[]){"status"}, 1, NULL, failure);
}
