#include "tools/lab/base/loopback.h"

#include <arpa/inet.h>
#include <dirent.h>
#include <errno.h>
#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

static struct sockaddr_in address_of(int port)
{
    return (struct sockaddr_in){.sin_family = AF_INET,
                                .sin_port = htons((uint16_t)port),
                                .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
}

static int give_up(int fd)
{
    int cause = errno;
    if (fd >= 0)
        close(fd);
    errno = cause;
    return -1;
}

/* Accepted sockets inherit both options. */
static int open_socket(void)
{
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    int on = 1;
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) != 0 ||
        setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) != 0)
        return give_up(fd);
    return fd;
}

int loopback_reserve(int port)
{
    struct sockaddr_in address = address_of(port);
    int fd = open_socket();
    if (fd < 0 || bind(fd, (struct sockaddr *)&address, sizeof address) != 0)
        return give_up(fd);
    return fd;
}

int loopback_listen(int port)
{
    int fd = loopback_reserve(port);
    return fd >= 0 && listen(fd, SOMAXCONN) == 0 ? fd : give_up(fd);
}

int loopback_accept(int listener)
{
    return accept4(listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
}

int loopback_connect_inner(int port)
{
    struct sockaddr_in address = address_of(port);
    address.sin_addr.s_addr = inet_addr(LOOPBACK_INNER);
    int fd = open_socket();
    if (fd < 0 ||
        (connect(fd, (struct sockaddr *)&address, sizeof address) != 0 && errno != EINPROGRESS))
        return give_up(fd);
    return fd;
}

int loopback_port(int fd)
{
    struct sockaddr_in address = {0};
    socklen_t size = sizeof address;
    getsockname(fd, (struct sockaddr *)&address, &size);
    return ntohs(address.sin_port);
}

int loopback_peer_port(int fd)
{
    struct sockaddr_in address = {0};
    socklen_t size = sizeof address;
    getpeername(fd, (struct sockaddr *)&address, &size);
    return ntohs(address.sin_port);
}

int local_socket_connect(const char *path)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "%s", path);
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0 || connect(fd, (struct sockaddr *)&address, sizeof address) != 0)
        return give_up(fd);
    return fd;
}

/* See sock_diag(7). */
ino_t loopback_peer_inode(int fd)
{
    struct sockaddr_in peer = {0};
    socklen_t size = sizeof peer;
    if (getpeername(fd, (struct sockaddr *)&peer, &size) != 0)
        return 0;
    struct sockaddr_in own = address_of(loopback_port(fd));
    struct {
        struct nlmsghdr header;
        struct inet_diag_req_v2 body;
    } question = {
        {.nlmsg_len = sizeof question,
         .nlmsg_type = SOCK_DIAG_BY_FAMILY,
         .nlmsg_flags = NLM_F_REQUEST},
        {.sdiag_family = AF_INET,
         .sdiag_protocol = IPPROTO_TCP,
         .idiag_states = ~0U,
         .id = {.idiag_sport = peer.sin_port,
                .idiag_dport = own.sin_port,
                .idiag_src = {peer.sin_addr.s_addr},
                .idiag_dst = {own.sin_addr.s_addr},
                .idiag_cookie = {INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE}}},
    };
    struct {
        struct nlmsghdr header;
        struct inet_diag_msg body;
    } answer;
    int kernel = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);
    if (kernel < 0)
        return 0;
    bool found = send(kernel, &question, sizeof question, 0) > 0 &&
                 recv(kernel, &answer, sizeof answer, MSG_DONTWAIT) == sizeof answer &&
                 answer.header.nlmsg_type == SOCK_DIAG_BY_FAMILY;
    close(kernel);
    return found ? answer.body.idiag_inode : 0;
}

bool process_listens(pid_t pid, const char *host, int port)
{
    char path[32];
    char wanted[48];
    snprintf(path, sizeof path, "/proc/%d/net/tcp", pid);
    snprintf(wanted, sizeof wanted, "%08X:%04X 00000000:0000 0A", inet_addr(host), port);
    FILE *sockets = fopen(path, "re");
    if (sockets == NULL)
        return false;
    bool listens = false;
    for (char line[256]; !listens && fgets(line, sizeof line, sockets) != NULL;)
        listens = strstr(line, wanted) != NULL;
    fclose(sockets);
    return listens;
}

bool process_holds_socket(pid_t pid, ino_t inode)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/fd", pid);
    DIR *descriptors = opendir(path);
    if (descriptors == NULL)
        return false;
    bool holds = false;
    for (struct dirent *entry; !holds && (entry = readdir(descriptors)) != NULL;) {
        struct stat status;
        holds = fstatat(dirfd(descriptors), entry->d_name, &status, 0) == 0 &&
                S_ISSOCK(status.st_mode) && status.st_ino == inode;
    }
    closedir(descriptors);
    return holds;
}
