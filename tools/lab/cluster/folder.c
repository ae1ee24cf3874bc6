#include "tools/lab/cluster/folder.h"

#include "tools/lab/cluster/options.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#define LOCK_NAME "lab.lock"
#define SOCKET_NAME "lab.sock"

enum {
    PATH_ROOM = 256
};

static const char *temporary_root(void)
{
    const char *root = getenv("TMPDIR");
    return root != NULL && *root != '\0' ? root : "/tmp";
}

bool folder_resolve(const char *given, struct path *path, struct failure *failure)
{
    if (given != NULL) {
        if (strlen(given) > PATH_MAX - PATH_ROOM)
            return FAIL(failure, "the path after --dir is too long");
        snprintf(path->text, sizeof path->text, "%s", given);
        return true;
    }
    snprintf(path->text, sizeof path->text, "%s/lapse-lab-%u", temporary_root(), getuid());
    struct stat status;
    if (lstat(path->text, &status) == 0 && (status.st_uid != getuid() || !S_ISDIR(status.st_mode)))
        return FAIL(failure, "%s is not a folder of yours: choose another with --dir", path->text);
    return true;
}

struct path folder_temporary(const char *parent)
{
    uint32_t salt = 0;
    if (getentropy(&salt, sizeof salt) != 0)
        abort();
    char name[64];
    snprintf(name, sizeof name, "lapse-lab-%d-%08" PRIx32, getpid(), salt);
    if (parent != NULL)
        mkdir(parent, 0700);
    return path_join(parent != NULL ? parent : temporary_root(), name);
}

enum folder_state folder_state_of(const char *path)
{
    int fd = open(path_join(path, LOCK_NAME).text, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return FOLDER_UNUSED;
    bool is_free = flock(fd, LOCK_SH | LOCK_NB) == 0;
    close(fd);
    return is_free ? FOLDER_LEFT_OVER : FOLDER_IN_USE;
}

/* Each name that a lab may create beside its lock. False after the last. */
static bool own_entry(const char *folder, int index, struct path *entry)
{
    static const char *const others[] = {"s1", "s2",        "s3",      "e1",      "e2",
                                         "e3", SOCKET_NAME, "lab.log", FOLDER_TLS};
    char name[16];
    if (index >= NODES_MAX + (int)COUNT_OF(others))
        return false;
    snprintf(name, sizeof name, "n%d", index + 1);
    *entry = path_join(folder, index < NODES_MAX ? name : others[index - NODES_MAX]);
    return true;
}

static bool check_unused(const char *path, struct failure *failure)
{
    enum folder_state state = folder_state_of(path);
    if (state == FOLDER_IN_USE)
        return FAIL(failure,
                    "a lab is already running in %s: end it with `lapse-lab down`, or give this "
                    "one its own --dir and --port",
                    path);
    if (state == FOLDER_LEFT_OVER)
        return FAIL(failure,
                    "%s is left over from a lab that was killed: clear it with `lapse-lab down "
                    "--dir %s`",
                    path, path);
    struct path entry;
    struct stat status;
    for (int i = 0; own_entry(path, i, &entry); i++)
        if (lstat(entry.text, &status) == 0)
            return FAIL(failure, "%s is in the lab's way: move it, or choose another --dir",
                        entry.text);
    return true;
}

bool folder_claim(struct folder *folder, const char *path, struct failure *failure)
{
    if (!check_unused(path, failure))
        return false;
    folder->created = mkdir(path, 0700) == 0;
    if ((!folder->created && errno != EEXIST) || realpath(path, folder->path.text) == NULL)
        return FAIL(failure, "cannot create %s: %s", path, strerror(errno));
    folder->lock_fd =
        open(path_join(path, LOCK_NAME).text, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (folder->lock_fd < 0 || flock(folder->lock_fd, LOCK_EX) != 0)
        return FAIL(failure, "cannot keep the lab's state in %s: %s", path, strerror(errno));
    /* Tells a later folder_clear that the folder itself is the lab's. */
    if (folder->created)
        dprintf(folder->lock_fd, "created\n");
    return true;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
    (void)status, (void)kind, (void)walk;
    remove(path);
    return 0;
}

void folder_remove_tree(const char *path)
{
    nftw(path, remove_entry, 8, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
}

static void remove_state(const char *path, bool with_folder)
{
    struct path entry;
    for (int i = 0; own_entry(path, i, &entry); i++)
        folder_remove_tree(entry.text);
    unlink(path_join(path, LOCK_NAME).text);
    if (with_folder)
        rmdir(path);
}

void folder_release(struct folder *folder)
{
    remove_state(folder->path.text, folder->created);
    close(folder->lock_fd);
}

bool folder_clear(const char *path, struct failure *failure)
{
    struct stat lock;
    remove_state(path, stat(path_join(path, LOCK_NAME).text, &lock) == 0 && lock.st_size > 0);
    return folder_state_of(path) == FOLDER_UNUSED ||
           FAIL(failure, "cannot clear %s: check its permissions", path);
}

bool folder_attach_socket(const char *path, int fd, bool is_server)
{
    int folder_fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (folder_fd < 0)
        return false;
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d/" SOCKET_NAME, folder_fd);
    bool attached = is_server ? bind(fd, (struct sockaddr *)&address, sizeof address) == 0 &&
                                    chmod(address.sun_path, 0600) == 0
                              : connect(fd, (struct sockaddr *)&address, sizeof address) == 0;
    close(folder_fd);
    return attached;
}
