#include "tools/ctl/base/draft.h"

#include "proto/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <sys/stat.h>
#include <unistd.h>

static bool fail(const struct draft *draft, struct ctl *ctl)
{
    return STOP(ctl, "cannot write %s: %s", draft->path, strerror(errno));
}

bool draft_open(struct draft *draft, struct ctl *ctl, const char *path)
{
    *draft = (struct draft){.path = path};
    struct stat status;
    if (stat(path, &status) == 0 && !S_ISREG(status.st_mode))
        return STOP(ctl, "%s is there already, and is no plain file", path);
    buffer_printf(&draft->temporary_path, "%s.part-XXXXXX", path);
    int descriptor = mkstemp(draft->temporary_path.data);
    if (descriptor < 0) {
        draft->temporary_path.len = 0;
        return fail(draft, ctl);
    }
    draft->file = fdopen(descriptor, "w");
    return draft->file != NULL || fail(draft, ctl);
}

bool draft_write(struct draft *draft, struct ctl *ctl, struct slice bytes)
{
    return fwrite(bytes.data, 1, bytes.len, draft->file) == bytes.len || fail(draft, ctl);
}

static bool sync_folder_of(const char *path)
{
    char *copy = memory_copy_text(slice_of(path));
    int folder = open(dirname(copy), O_RDONLY | O_DIRECTORY);
    free(copy);
    bool is_synced = folder >= 0 && (fsync(folder) == 0 || errno == EINVAL);
    if (folder >= 0)
        close(folder);
    return is_synced;
}

bool draft_publish(struct draft *draft, struct ctl *ctl)
{
    if (fflush(draft->file) != 0 || fsync(fileno(draft->file)) != 0 ||
        rename(draft->temporary_path.data, draft->path) != 0)
        return fail(draft, ctl);
    draft->temporary_path.len = 0;
    return sync_folder_of(draft->path) || fail(draft, ctl);
}

void draft_close(struct draft *draft)
{
    if (draft->file != NULL)
        fclose(draft->file);
    if (draft->temporary_path.len > 0)
        unlink(draft->temporary_path.data);
    buffer_free(&draft->temporary_path);
}
