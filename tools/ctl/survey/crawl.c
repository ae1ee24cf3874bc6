#include "tools/ctl/survey/crawl.h"

#include "proto/memory.h"

#include <pthread.h>

enum {
    STACK_BYTES = 512 << 10,
    LINKED_NODES_MAX = 1024,
};

struct crawl {
    const struct ctl *ctl;
    bool follows_links;
    pthread_mutex_t lock; /* of both lists */
    struct buffer *nodes;
    struct buffer visits; /* of struct visit * */
};

struct visit {
    struct crawl *crawl;
    struct node *node;
    pthread_t thread;
};

static void *run_visit(void *context);

static void start_visit(struct crawl *crawl, struct node *node)
{
    struct visit *visit = memory_allocate(sizeof *visit);
    *visit = (struct visit){.crawl = crawl, .node = node};
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    int error = pthread_create(&visit->thread, &attributes, run_visit, visit);
    pthread_attr_destroy(&attributes);
    if (error == 0) {
        *BUFFER_PUSH(&crawl->visits, struct visit *) = visit;
        return;
    }
    failure_set(&node->silence, "no thread could be started to ask it: %s", strerror(error));
    free(visit);
}

static struct node *find_or_visit(struct crawl *crawl, const struct endpoint *endpoint)
{
    size_t count = BUFFER_COUNT(crawl->nodes, struct node *);
    for (size_t i = 0; i < count; i++) {
        struct node *known = BUFFER_ITEMS(crawl->nodes, struct node *)[i];
        if (known->endpoint.socket == NULL && known->endpoint.port == endpoint->port &&
            strcmp(known->endpoint.host, endpoint->host) == 0)
            return known;
    }
    if (count == LINKED_NODES_MAX)
        return NULL;
    struct node *node = *BUFFER_PUSH(crawl->nodes, struct node *) = node_create(endpoint);
    start_visit(crawl, node);
    return node;
}

static void follow_links(struct crawl *crawl, struct node *node)
{
    struct endpoint endpoint;
    pthread_mutex_lock(&crawl->lock);
    if (node_upstream_address(node, &endpoint))
        node->upstream = find_or_visit(crawl, &endpoint);
    int64_t count = node_number(node, "connected_slaves", 0);
    for (int64_t i = 0; i < count && i < LINKED_NODES_MAX; i++) {
        if (node_replica_address(node, (size_t)i, &endpoint))
            find_or_visit(crawl, &endpoint);
    }
    pthread_mutex_unlock(&crawl->lock);
}

static void *run_visit(void *context)
{
    const struct visit *visit = context;
    if (node_probe(visit->node, visit->crawl->ctl) && visit->crawl->follows_links)
        follow_links(visit->crawl, visit->node);
    return NULL;
}

static struct visit *visit_at(struct crawl *crawl, size_t index)
{
    pthread_mutex_lock(&crawl->lock);
    struct visit *visit = index < BUFFER_COUNT(&crawl->visits, struct visit *)
                              ? BUFFER_ITEMS(&crawl->visits, struct visit *)[index]
                              : NULL;
    pthread_mutex_unlock(&crawl->lock);
    return visit;
}

bool nodes_are_one(const struct node *a, const struct node *b)
{
    struct slice id = node_text(a, "run_id");
    return id.len > 0 && slice_equal(id, node_text(b, "run_id"));
}

/* The first keeps its way in, but goes by the name that other nodes have for it. */
static void merge_aliases(struct buffer *list)
{
    struct node **nodes = BUFFER_ITEMS(list, struct node *);
    size_t count = BUFFER_COUNT(list, struct node *);
    for (size_t later = count; later-- > 1;) {
        struct node *alias = nodes[later];
        size_t first = 0;
        while (first < later && !nodes_are_one(nodes[first], alias))
            first++;
        if (first == later)
            continue;
        if (first == 0)
            memcpy(nodes[0]->name, alias->name, sizeof alias->name);
        memmove(&nodes[later], &nodes[later + 1], (--count - later) * sizeof(struct node *));
        for (size_t i = 0; i < count; i++)
            nodes[i]->upstream = nodes[i]->upstream == alias ? nodes[first] : nodes[i]->upstream;
        node_destroy(alias);
    }
    list->len = count * sizeof(struct node *);
}

void crawl(const struct ctl *ctl, struct buffer *nodes, size_t asked_count, bool follows_links)
{
    struct crawl crawl = {ctl, follows_links, PTHREAD_MUTEX_INITIALIZER, .nodes = nodes};
    if (follows_links)
        follow_links(&crawl, BUFFER_ITEMS(nodes, struct node *)[0]);
    for (size_t i = asked_count; !follows_links && i < BUFFER_COUNT(nodes, struct node *); i++)
        start_visit(&crawl, BUFFER_ITEMS(nodes, struct node *)[i]);
    struct visit *visit;
    for (size_t i = 0; (visit = visit_at(&crawl, i)) != NULL; i++) {
        pthread_join(visit->thread, NULL);
        free(visit);
    }
    buffer_free(&crawl.visits);
    if (follows_links)
        merge_aliases(nodes);
}
