#include "node/tests/scale/gateway.h"

#include "node/server/coordinator/fields.h"
#include "proto/json.h"

#include <inttypes.h>

#define NO_CHANGE SIZE_MAX

enum {
    WRITES_MAX = 4
};

struct version {
    size_t previous; /* change of the same key */
    int64_t number, created_revision;
    struct buffer pair; /* as JSON */
};

static const struct etcd_value *change_at(const struct model_gateway *gateway, size_t index)
{
    return &BUFFER_ITEMS(&gateway->model.changes, struct etcd_value)[index];
}

static struct version *version_at(const struct model_gateway *gateway, size_t index)
{
    return &BUFFER_ITEMS(&gateway->versions, struct version)[index];
}

static size_t version_count(const struct model_gateway *gateway)
{
    return BUFFER_COUNT(&gateway->versions, struct version);
}

static size_t key_count(const struct model_gateway *gateway)
{
    return BUFFER_COUNT(&gateway->keys, size_t);
}

static struct slice key_at(const struct model_gateway *gateway, size_t place)
{
    return slice_of(change_at(gateway, BUFFER_ITEMS(&gateway->keys, size_t)[place])->key);
}

/* Of the first key that is not before this one. */
static size_t place_of(const struct model_gateway *gateway, struct slice key)
{
    size_t low = 0;
    for (size_t high = key_count(gateway); low < high;) {
        size_t middle = (low + high) / 2;
        if (slice_compare(key_at(gateway, middle), key) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void add_version(struct model_gateway *gateway)
{
    size_t index = version_count(gateway);
    const struct etcd_value *change = change_at(gateway, index);
    struct slice key = slice_of(change->key);
    size_t place = place_of(gateway, key);
    struct version version = {NO_CHANGE, 1, .created_revision = change->revision};
    if (place < key_count(gateway) && slice_equal(key_at(gateway, place), key))
        version.previous = BUFFER_ITEMS(&gateway->keys, size_t)[place];
    else
        buffer_insert(&gateway->keys, place * sizeof index,
                      (struct slice){(const char *)&index, sizeof index});
    BUFFER_ITEMS(&gateway->keys, size_t)[place] = index;
    if (version.previous != NO_CHANGE && change_at(gateway, version.previous)->value != NULL) {
        version.number += version_at(gateway, version.previous)->number;
        version.created_revision = version_at(gateway, version.previous)->created_revision;
    }
    json_t *pair = json_pack("{soso}", "key", field_from_bytes(key), "mod_revision",
                             field_from_number(change->revision));
    if (change->value != NULL) {
        json_object_set_new(pair, "create_revision", field_from_number(version.created_revision));
        json_object_set_new(pair, "version", field_from_number(version.number));
        json_object_set_new(pair, "value", field_from_bytes(slice_of(change->value)));
    }
    json_append_to(&version.pair, pair);
    *BUFFER_PUSH(&gateway->versions, struct version) = version;
}

static bool commit(struct model_gateway *gateway, const struct coordinator_write *writes,
                   size_t count)
{
    bool is_done = etcd_transact(&gateway->model, writes, count) == TRANSACTION_DONE;
    while (version_count(gateway) < BUFFER_COUNT(&gateway->model.changes, struct etcd_value))
        add_version(gateway);
    return is_done;
}

void gateway_put(struct model_gateway *gateway, const char *key, struct slice value)
{
    commit(gateway, &(struct coordinator_write){slice_of(key), .value = value}, 1);
}

void gateway_free(struct model_gateway *gateway)
{
    for (size_t i = 0; i < version_count(gateway); i++)
        buffer_free(&version_at(gateway, i)->pair);
    buffer_free(&gateway->versions);
    buffer_free(&gateway->keys);
    etcd_free(&gateway->model);
}

/* The ids are as long as real ones, since bytes are counted. */
static void open_answer(struct buffer *answer, int64_t revision)
{
    buffer_printf(answer,
                  "{\"header\":{\"cluster_id\":\"14841639068965178418\",\"member_id\":"
                  "\"10276657743932975437\",\"revision\":\"%" PRId64 "\",\"raft_term\":\"2\"}",
                  revision);
}

static void read_bounds(const json_t *request, struct buffer *first, struct buffer *end)
{
    field_append_bytes(request, "key", first);
    field_append_bytes(request, "range_end", end);
    if (end->len == 0) {
        buffer_append(end, buffer_slice(first));
        buffer_append_byte(end, '\0');
    }
}

struct effort gateway_range(const struct model_gateway *gateway, const json_t *request,
                            struct buffer *answer)
{
    struct buffer first = {0};
    struct buffer end = {0};
    read_bounds(request, &first, &end);
    int64_t revision = field_revision(request, "revision");
    int64_t least_revision = field_revision(request, "min_mod_revision");
    uint64_t limit = field_number(request, "limit");
    struct effort effort = {0};
    bool has_more = false;
    open_answer(answer, gateway->model.revision);
    size_t end_place = place_of(gateway, buffer_slice(&end));
    for (size_t place = place_of(gateway, buffer_slice(&first)); place < end_place; place++) {
        size_t index = BUFFER_ITEMS(&gateway->keys, size_t)[place];
        while (index != NO_CHANGE && revision != 0 &&
               change_at(gateway, index)->revision > revision)
            index = version_at(gateway, index)->previous;
        if (index == NO_CHANGE || change_at(gateway, index)->value == NULL)
            continue;
        effort.scanned_count++;
        if (change_at(gateway, index)->revision < least_revision)
            continue;
        has_more |= limit != 0 && effort.returned_count == limit;
        if (has_more)
            continue;
        buffer_append(answer, effort.returned_count++ == 0 ? SLICE(",\"kvs\":[") : SLICE(","));
        buffer_append(answer, buffer_slice(&version_at(gateway, index)->pair));
    }
    buffer_printf(answer, "%s%s,\"count\":\"%zu\"}", effort.returned_count > 0 ? "]" : "",
                  has_more ? ",\"more\":true" : "", effort.scanned_count);
    buffer_free(&first);
    buffer_free(&end);
    return effort;
}

/* The write lies in `bytes`. */
static struct coordinator_write read_write(const json_t *operation, const json_t *compare,
                                           struct buffer bytes[2])
{
    const json_t *put = json_object_get(operation, "request_put");
    field_append_bytes(compare, "key", &bytes[0]);
    field_append_bytes(put, "value", &bytes[1]);
    return (struct coordinator_write){buffer_slice(&bytes[0]),
                                      field_revision(compare, "mod_revision"),
                                      {bytes[1].data, bytes[1].len},
                                      json_object_get(operation, "request_delete_range") != NULL};
}

struct effort gateway_transact(struct model_gateway *gateway, const json_t *request,
                               struct buffer *answer)
{
    const json_t *compares = json_object_get(request, "compare");
    const json_t *successes = json_object_get(request, "success");
    size_t count = json_array_size(successes);
    if (count > WRITES_MAX || count != json_array_size(compares))
        abort();
    struct coordinator_write writes[WRITES_MAX];
    struct buffer bytes[WRITES_MAX][2] = {0};
    struct effort effort = {0};
    for (size_t i = 0; i < count; i++) {
        writes[i] = read_write(json_array_get(successes, i), json_array_get(compares, i), bytes[i]);
        effort.is_proposal |= writes[i].deletes || writes[i].value.data != NULL;
    }
    bool is_done = commit(gateway, writes, count);
    const json_t *operations = is_done ? successes : json_object_get(request, "failure");
    open_answer(answer, gateway->model.revision);
    buffer_printf(answer, "%s,\"responses\":[", is_done ? ",\"succeeded\":true" : "");
    for (size_t i = 0; i < count; i++) {
        const json_t *range = json_object_get(json_array_get(operations, i), "request_range");
        buffer_printf(answer, "%s{\"response_%s\":", i > 0 ? "," : "", range ? "range" : "put");
        if (range != NULL)
            effort.returned_count += gateway_range(gateway, range, answer).returned_count;
        else
            buffer_printf(answer, "{\"header\":{\"revision\":\"%" PRId64 "\"}}",
                          gateway->model.revision);
        buffer_append_byte(answer, '}');
        buffer_free(&bytes[i][0]);
        buffer_free(&bytes[i][1]);
    }
    buffer_printf(answer, "]}");
    return effort;
}

/* Watches */

struct watcher gateway_watch(const struct model_gateway *gateway, const json_t *request,
                             struct buffer *answer)
{
    const json_t *creation = json_object_get(request, "create_request");
    struct watcher watcher = {.next = version_count(gateway)};
    read_bounds(creation, &watcher.first, &watcher.end);
    while (watcher.next > 0 && change_at(gateway, watcher.next - 1)->revision >=
                                   field_revision(creation, "start_revision"))
        watcher.next--;
    buffer_printf(answer, "{\"result\":");
    open_answer(answer, gateway->model.revision);
    buffer_printf(answer, ",\"created\":true}}\n");
    return watcher;
}

bool watcher_has_news(struct watcher *watcher, const struct model_gateway *gateway)
{
    for (; watcher->next < version_count(gateway); watcher->next++) {
        struct slice key = slice_of(change_at(gateway, watcher->next)->key);
        if (slice_compare(key, buffer_slice(&watcher->first)) >= 0 &&
            slice_compare(key, buffer_slice(&watcher->end)) < 0)
            return true;
    }
    return false;
}

size_t watcher_tell(struct watcher *watcher, const struct model_gateway *gateway,
                    struct buffer *answer)
{
    int64_t revision = change_at(gateway, watcher->next)->revision;
    size_t count = 0;
    buffer_append(answer, SLICE("{\"result\":"));
    open_answer(answer, revision);
    for (; watcher_has_news(watcher, gateway) &&
           change_at(gateway, watcher->next)->revision == revision;
         watcher->next++) {
        buffer_append(answer, count++ == 0 ? SLICE(",\"events\":[{\"kv\":") : SLICE("},{\"kv\":"));
        buffer_append(answer, buffer_slice(&version_at(gateway, watcher->next)->pair));
    }
    buffer_append(answer, SLICE("}]}}\n"));
    return count;
}

void watcher_free(struct watcher *watcher)
{
    buffer_free(&watcher->first);
    buffer_free(&watcher->end);
}
