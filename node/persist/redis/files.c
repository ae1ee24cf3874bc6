#include "node/persist/redis/files.h"

#include "node/config/text_file.h"
#include "node/persist/disk/load.h"
#include "proto/rdb/read.h"

#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#define MANIFEST_SUFFIX ".manifest"

static bool fail(const char *path, struct buffer *error)
{
    buffer_printf(error, "Cannot read %s: %s", path, strerror(errno));
    return false;
}

/* The caller frees it. */
static char *join(struct slice folder, struct slice name)
{
    struct buffer path = {0};
    buffer_printf(&path, "%.*s%s%.*s", SLICE_FORMAT(folder), folder.len > 0 ? "/" : "",
                  SLICE_FORMAT(name));
    return path.data;
}

static bool add_file(struct redis_files *files, struct slice folder, struct slice name,
                     bool is_first, struct buffer *error)
{
    char *path = join(folder, name);
    buffer_insert(&files->paths, is_first ? 0 : files->paths.len,
                  (struct slice){(const char *)&path, sizeof path});
    struct stat status;
    if (stat(path, &status) != 0)
        return fail(path, error);
    files->total_bytes += (uint64_t)status.st_size;
    return true;
}

static struct slice value_of(const struct text_words *words, const char *name)
{
    for (size_t i = 0; i + 1 < words->count; i += 2) {
        if (slice_is(words->items[i], name))
            return words->items[i + 1];
    }
    return SLICE("");
}

/* A line is pairs of words: `file NAME seq 1 type b`. The type is base, increment or history. */
static bool add_line(struct redis_files *files, const char *manifest, size_t number,
                     struct slice line, struct buffer *error)
{
    const char *slash = strrchr(manifest, '/');
    struct slice folder = {manifest, slash != NULL ? (size_t)(slash - manifest) : 0};
    struct text_words words;
    bool is_good = text_split(&words, line);
    struct slice name = is_good ? value_of(&words, "file") : SLICE("");
    struct slice type = is_good ? value_of(&words, "type") : SLICE("");
    is_good = name.len > 0 && memchr(name.data, '/', name.len) == NULL &&
              (slice_is(type, "b") || slice_is(type, "i") || slice_is(type, "h"));
    if (!is_good)
        buffer_printf(error, "%s, line %zu: it must have a file's name and a type of b, i or h",
                      manifest, number);
    else if (!slice_is(type, "h"))
        is_good = add_file(files, folder, name, slice_is(type, "b"), error);
    text_words_free(&words);
    return is_good;
}

static bool read_manifest(struct redis_files *files, const char *path, struct buffer *error)
{
    struct buffer content = {0};
    bool is_good = text_file_read(path, &content) || fail(path, error);
    struct slice rest = buffer_slice(&content);
    struct slice line;
    for (size_t number = 1; is_good && text_next_line(&rest, &line); number++)
        is_good = text_line_is_blank(line) || add_line(files, path, number, line, error);
    buffer_free(&content);
    if (is_good && redis_files_count(files) == 0)
        buffer_printf(error, "%s: the manifest names no file", path);
    return is_good && redis_files_count(files) > 0;
}

static bool has_suffix(const char *name, const char *suffix)
{
    const char *dot = strrchr(name, '.');
    return dot != NULL && strcasecmp(dot, suffix) == 0;
}

static bool is_manifest(const char *name)
{
    return has_suffix(name, MANIFEST_SUFFIX);
}

static bool is_folder(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

bool redis_files_recognize(const char *path)
{
    char head[sizeof "VALKEY"] = {0};
    FILE *file = fopen(path, "rbe");
    size_t len = file != NULL ? fread(head, 1, sizeof head, file) : 0;
    if (file != NULL)
        fclose(file);
    return rdb_is_file((struct slice){head, len}) || head[0] == '*' || has_suffix(path, ".rdb") ||
           has_suffix(path, ".aof") || is_manifest(path) || is_folder(path);
}

static bool read_folder(struct redis_files *files, const char *path, struct buffer *error)
{
    DIR *folder = opendir(path);
    if (folder == NULL)
        return fail(path, error);
    char *manifest = NULL;
    size_t count = 0;
    for (const struct dirent *each; (each = readdir(folder)) != NULL;) {
        if (is_manifest(each->d_name) && count++ == 0)
            manifest = join(slice_of(path), slice_of(each->d_name));
    }
    closedir(folder);
    if (count != 1)
        buffer_printf(error, "%s is a folder with %zu append-only manifests: name one file in it",
                      path, count);
    bool is_good = count == 1 && read_manifest(files, manifest, error);
    free(manifest);
    return is_good;
}

bool redis_files_at(struct redis_files *files, const char *path, struct buffer *error)
{
    files->is_log = is_folder(path) || !has_suffix(path, ".rdb");
    if (is_folder(path))
        return read_folder(files, path, error);
    return is_manifest(path) ? read_manifest(files, path, error)
                             : add_file(files, SLICE(""), slice_of(path), false, error);
}

/* Redis 7 has a folder, and earlier versions one file. */
static bool find_log(struct redis_files *files, const struct config *config, struct buffer *error)
{
    struct buffer manifest = {0};
    buffer_printf(&manifest, "%s/%s/%s" MANIFEST_SUFFIX, config->dir, config->appenddirname,
                  config->appendfilename);
    char *single = join(slice_of(config->dir), slice_of(config->appendfilename));
    const char *path = file_may_exist(manifest.data) ? manifest.data : single;
    bool is_good = !file_may_exist(path) || redis_files_at(files, path, error);
    buffer_free(&manifest);
    free(single);
    return is_good;
}

bool redis_files_find(struct redis_files *files, const struct config *config, bool takes_rdb,
                      struct buffer *error)
{
    if (!find_log(files, config, error))
        return false;
    char *snapshot = join(slice_of(config->dir), slice_of(config->dbfilename));
    bool prefers_log = redis_files_count(files) > 0 &&
                       (config->appendonly || file_written_at_ns(redis_files_last(files)) >=
                                                  file_written_at_ns(snapshot));
    bool is_good = true;
    if (takes_rdb && !prefers_log && file_may_exist(snapshot)) {
        redis_files_free(files);
        is_good = add_file(files, SLICE(""), slice_of(snapshot), false, error);
    }
    free(snapshot);
    return is_good;
}

void redis_files_free(struct redis_files *files)
{
    for (size_t i = 0; i < redis_files_count(files); i++)
        free(BUFFER_ITEMS(&files->paths, char *)[i]);
    buffer_free(&files->paths);
    *files = (struct redis_files){0};
}
