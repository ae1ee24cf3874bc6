#include "tools/lab/page/assets.h"

#include "proto/slice.h"
#include "tools/lab/base/embed.h"

/* clang-format off */
#define EACH_ASSET(X) \
    X(index, html) X(base, css) X(panels, css) \
    X(main, js) X(lab, js) X(dom, js) X(format, js) X(cluster, js) X(controls, js) X(toolbar, js) \
    X(orders, js) X(writer, js) X(timeline, js) X(notes, js) X(nodes, js) X(faults, js) \
    X(topology, js) X(shards, js) X(findings, js) X(load, js) X(events, js) X(tour, js) \
    X(lessons, js)
/* clang-format on */

#define TYPE_html "text/html; charset=utf-8"
#define TYPE_css "text/css; charset=utf-8"
#define TYPE_js "text/javascript; charset=utf-8"

#define DEFINE(name, ending) EMBED(asset_##name##_##ending, "page/web/" #name "." #ending);
#define ROW(name, ending) {"/" #name "." #ending, {TYPE_##ending, asset_##name##_##ending}},

EACH_ASSET(DEFINE)

static const struct {
    const char *path;
    struct asset asset;
} files[] = {{"/", {TYPE_html, asset_index_html}}, EACH_ASSET(ROW)};

struct asset asset_at(const char *path)
{
    for (size_t i = 0; i < COUNT_OF(files); i++)
        if (strcmp(path, files[i].path) == 0)
            return files[i].asset;
    return (struct asset){0};
}
