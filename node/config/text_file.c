#include "node/config/text_file.h"

#include "proto/memory.h"
#include "proto/words.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define READ_BYTES 16384

bool text_file_read(const char *path, struct buffer *content)
{
    FILE *file = fopen(path, "re");
    if (file == NULL)
        return false;
    while (!feof(file) && !ferror(file) && content->len <= TEXT_FILE_MAX_BYTES)
        content->len += fread(buffer_reserve(content, READ_BYTES), 1, READ_BYTES, file);
    int cause = ferror(file) ? errno : content->len > TEXT_FILE_MAX_BYTES ? EFBIG : 0;
    fclose(file);
    errno = cause;
    return cause == 0;
}

static bool write_like(int descriptor, const char *model, struct slice content)
{
    struct stat status;
    if (stat(model, &status) == 0) {
        /* Only root may give a file away; for anyone else it becomes their own. */
        if (fchown(descriptor, status.st_uid, status.st_gid) != 0 && errno != EPERM)
            return false;
        if (fchmod(descriptor, status.st_mode & ACCESSPERMS) != 0)
            return false;
    }
    while (content.len > 0) {
        ssize_t written = write(descriptor, content.data, content.len);
        if (written < 0)
            return false;
        content = slice_after(content, (size_t)written);
    }
    return fsync(descriptor) == 0;
}

bool file_sync_folder(const char *path)
{
    char *copy = memory_copy_text(slice_of(path));
    int directory = open(dirname(copy), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    free(copy);
    if (directory < 0)
        return false;
    /* Some file systems cannot sync a folder, and say so with EINVAL. */
    bool synced = fsync(directory) == 0 || errno == EINVAL;
    close(directory);
    return synced;
}

bool text_file_replace(const char *path, struct slice content)
{
    char *resolved = realpath(path, NULL);
    const char *target = resolved != NULL ? resolved : path;
    struct buffer temporary = {0};
    buffer_printf(&temporary, "%s.XXXXXX", target);
    int descriptor = mkostemp(temporary.data, O_CLOEXEC);
    bool renamed = descriptor >= 0 && write_like(descriptor, target, content) &&
                   rename(temporary.data, target) == 0;
    bool done = renamed && file_sync_folder(target);
    int cause = errno;
    if (descriptor >= 0) {
        close(descriptor);
        if (!renamed)
            unlink(temporary.data);
    }
    buffer_free(&temporary);
    free(resolved);
    errno = cause;
    return done;
}

bool text_next_line(struct slice *rest, struct slice *line)
{
    if (rest->len >= 3 && memcmp(rest->data, "\xef\xbb\xbf", 3) == 0)
        *rest = slice_after(*rest, 3);
    if (rest->len == 0)
        return false;
    size_t end = 0;
    while (end < rest->len && rest->data[end] != '\n' && rest->data[end] != '\r')
        end++;
    *line = (struct slice){rest->data, end};
    if (end < rest->len && rest->data[end] == '\r')
        end++;
    if (end < rest->len && rest->data[end] == '\n')
        end++;
    *rest = slice_after(*rest, end);
    return true;
}

bool text_line_is_blank(struct slice line)
{
    while (line.len > 0 && isspace((unsigned char)line.data[0]))
        line = slice_after(line, 1);
    return line.len == 0 || line.data[0] == '#';
}

bool text_split(struct text_words *words, struct slice line)
{
    struct buffer list = {0};
    char *room = memory_allocate(line.len + 1);
    bool balanced = words_split(line, room, &list);
    *words = (struct text_words){BUFFER_ITEMS(&list, struct slice),
                                 BUFFER_COUNT(&list, struct slice), room};
    return balanced;
}

void text_words_free(struct text_words *words)
{
    free(words->items);
    free(words->room);
    *words = (struct text_words){0};
}

void text_append_word(struct buffer *text, struct slice word)
{
    bool bare = word.len > 0;
    for (size_t i = 0; i < word.len; i++) {
        unsigned char byte = (unsigned char)word.data[i];
        bare = bare && byte > ' ' && byte <= '~' && byte != '"' && byte != '\'';
    }
    if (bare)
        buffer_append(text, word);
    else
        words_quote(text, word);
}

void text_append_words(struct buffer *text, const struct slice *words, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (i > 0)
            buffer_append_byte(text, ' ');
        text_append_word(text, words[i]);
    }
}
