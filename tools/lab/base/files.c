#include "tools/lab/base/files.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    TAIL_BYTES = 16384
};

struct path path_join(const char *folder, const char *name)
{
    struct path path;
    if (snprintf(path.text, sizeof path.text, "%s/%s", folder, name) >= (int)sizeof path.text)
        path.text[0] = '\0'; /* no file has this name, while a shortened one might */
    return path;
}

struct path path_absolute(const char *path)
{
    struct path here = {""};
    if (path[0] != '/' && getcwd(here.text, sizeof here.text) == NULL)
        strcpy(here.text, ".");
    return path_join(here.text, path + (path[0] == '/'));
}

bool file_read(const char *path, struct buffer *out, struct failure *failure)
{
    FILE *file = fopen(path, "re");
    for (size_t len = 1; file != NULL && len > 0; out->len += len)
        len = fread(buffer_reserve(out, BUFSIZ), 1, BUFSIZ, file);
    bool is_read = (file != NULL && !ferror(file)) ||
                   FAIL(failure, "cannot read %s: %s", path, strerror(errno));
    if (file != NULL)
        fclose(file);
    return is_read;
}

bool file_write(const char *path, struct slice contents, struct failure *failure)
{
    struct buffer draft = {0};
    buffer_printf(&draft, "%s.new", path);
    FILE *file = fopen(draft.data, "we");
    bool written = file != NULL && fwrite(contents.data, 1, contents.len, file) == contents.len;
    written = file != NULL && fclose(file) == 0 && written && rename(draft.data, path) == 0;
    if (!written)
        failure_set(failure, "cannot write %s: %s", path, strerror(errno));
    buffer_free(&draft);
    return written;
}

void file_read_tail(const char *path, int lines, struct buffer *out)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return;
    char tail[TAIL_BYTES];
    off_t size = lseek(fd, 0, SEEK_END);
    ssize_t end = pread(fd, tail, sizeof tail, size > TAIL_BYTES ? size - TAIL_BYTES : 0);
    close(fd);
    while (end > 0 && tail[end - 1] == '\n')
        end--;
    ssize_t start = end;
    while (start > 0 && (tail[start - 1] != '\n' || --lines > 0))
        start--;
    if (end > 0)
        buffer_append(out, (struct slice){tail + start, (size_t)(end - start)});
}

/* Links stay unresolved, because Redis's programs act on the name they were started by. */
static bool program_is_at(const char *folder, const char *name, struct path *found)
{
    *found = path_absolute(path_join(folder, name + (name[0] == '/')).text);
    struct stat status;
    return stat(found->text, &status) == 0 && S_ISREG(status.st_mode) &&
           access(found->text, X_OK) == 0;
}

bool program_find(const char *name, const char *first_folder, struct path *found)
{
    if (strchr(name, '/') != NULL)
        return program_is_at(name[0] == '/' ? "" : ".", name, found);
    if (first_folder != NULL && program_is_at(first_folder, name, found))
        return true;
    const char *rest = getenv("PATH");
    while (rest != NULL && *rest != '\0') {
        struct path folder;
        size_t len = strcspn(rest, ":");
        snprintf(folder.text, sizeof folder.text, "%.*s", (int)len, rest);
        if (len > 0 && program_is_at(folder.text, name, found))
            return true;
        rest += len + (rest[len] == ':');
    }
    return false;
}

struct path program_own_folder(void)
{
    struct path own = {"."};
    if (readlink("/proc/self/exe", own.text, sizeof own.text - 1) > 0)
        dirname(own.text);
    return own;
}
