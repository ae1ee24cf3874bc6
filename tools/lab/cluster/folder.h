/* The state folder: a lock, the control socket, a log, and a subfolder for each node.
 * The lab removes only these, so the folder may hold other files too. */
#pragma once

#include "tools/lab/base/files.h"

#define FOLDER_TLS "lab.tls"

struct folder {
    struct path path;
    int lock_fd; /* held while the lab lives */
    bool created;
};

enum folder_state {
    FOLDER_UNUSED,
    FOLDER_LEFT_OVER,
    FOLDER_IN_USE
};

/* The given folder, or the user's default one. */
bool folder_resolve(const char *given, struct path *path, struct failure *failure);
/* A name that nobody else uses, inside `parent` if that is given. */
struct path folder_temporary(const char *parent);
enum folder_state folder_state_of(const char *path);

bool folder_claim(struct folder *folder, const char *path, struct failure *failure);
void folder_release(struct folder *folder);
/* Clears what a killed lab left. */
bool folder_clear(const char *path, struct failure *failure);

void folder_remove_tree(const char *path);

/* Binds or connects a socket at the folder's control address, however long the path. */
bool folder_attach_socket(const char *path, int fd, bool is_server);
