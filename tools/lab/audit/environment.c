#include "tools/lab/audit/environment.h"

#include "tools/common/text.h"
#include "tools/lab/base/loopback.h"
#include "tools/lab/cluster/status.h"

#include <inttypes.h>
#include <stdlib.h>

static void export(const char *name, struct buffer *value)
{
    setenv(name, text_of(value), 1);
    buffer_free(value);
}

void environment_export(const struct harness *harness, int primary_port)
{
    const json_t *status = harness->status;
    const json_t *nodes = json_object_get(status, "nodes");
    struct buffer value = {0};
    const char *url = status_text(json_array_get(nodes, 0), "url");
    buffer_printf(&value, "%.*s:%d", (int)(strrchr(url, ':') - url), url, primary_port);
    export("REDIS_URL", &value);

    for (size_t i = 0; i < json_array_size(nodes); i++)
        if (strcmp(status_text(json_array_get(nodes, i), "role"), "replica") == 0)
            buffer_printf(&value, "%s%s", value.len > 0 ? "," : "",
                          status_text(json_array_get(nodes, i), "url"));
    export("REDIS_REPLICA_URLS", &value);

    buffer_printf(&value, "redis://" LOOPBACK ":%" PRId64, status_number(status, "sentinel_port"));
    export("REDIS_SENTINEL_URL", &value);

    const char *authority = status_text(json_object_get(status, "tls"), "ca_file");
    if (*authority != '\0')
        setenv("REDIS_CA_FILE", authority, 1);
    setenv("LAPSE_LAB_DIR", harness->folder.text, 1);
}
