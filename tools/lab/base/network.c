#include "tools/lab/base/network.h"

#include "proto/memory.h"
#include "tools/common/duration.h"

#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/if_tun.h>
#include <net/if.h>
#include <netinet/ip.h>
#include <netinet/tcp.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define DEVICE "eth0"
#define OWN_NAMESPACE "/proc/thread-self/ns/net"

enum {
    MTU = 9000,
    DELAYED_MAX = 4096,
    PACKETS_PER_TURN = 64
};

/* The nodes speak nothing but TCP over IPv4 without options. */
struct segment {
    struct iphdr ip;
    struct tcphdr tcp;
};

struct packet {
    TAILQ_ENTRY(packet) queue;
    int64_t due_us;
    size_t len;
    char data[];
};

static void deliver(const struct network_host *host, const void *packet, size_t len)
{
    /* A packet that the device does not take is lost, as on any network. */
    ssize_t written = write(host->device.fd, packet, len);
    (void)written;
}

static void drop_delayed(struct network_host *host, struct packet *packet)
{
    TAILQ_REMOVE(&host->delayed, packet, queue);
    host->delayed_count--;
    free(packet);
}

static void await_first_delayed(struct network_host *host)
{
    ev_timer_stop(host->network->loop, &host->due);
    if (TAILQ_EMPTY(&host->delayed))
        return;
    int64_t wait_us = TAILQ_FIRST(&host->delayed)->due_us - monotonic_us();
    ev_timer_set(&host->due, (double)wait_us / 1e6, 0);
    ev_timer_start(host->network->loop, &host->due);
}

static void on_due(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)loop, (void)events;
    struct network_host *host = timer->data;
    for (struct packet *packet = TAILQ_FIRST(&host->delayed), *next;
         packet != NULL && packet->due_us <= monotonic_us(); packet = next) {
        next = TAILQ_NEXT(packet, queue);
        deliver(host, packet->data, packet->len);
        drop_delayed(host, packet);
    }
    await_first_delayed(host);
}

static void delay(struct network_host *host, const void *data, size_t len, int64_t lag_ms)
{
    if (host->delayed_count == DELAYED_MAX)
        return;
    struct packet *packet = memory_allocate(sizeof *packet + len);
    *packet = (struct packet){.due_us = monotonic_us() + lag_ms * 1000, .len = len};
    memcpy(packet->data, data, len);
    struct packet *earlier = TAILQ_LAST(&host->delayed, packets);
    while (earlier != NULL && earlier->due_us > packet->due_us)
        earlier = TAILQ_PREV(earlier, packets, queue);
    if (earlier != NULL)
        TAILQ_INSERT_AFTER(&host->delayed, earlier, packet, queue);
    else
        TAILQ_INSERT_HEAD(&host->delayed, packet, queue);
    host->delayed_count++;
    await_first_delayed(host);
}

/* RFC 1071. */
static uint16_t checksum(uint32_t sum, const void *data, size_t len)
{
    for (size_t i = 0; i < len; i += 2) {
        uint16_t word;
        memcpy(&word, (const char *)data + i, 2);
        sum += word;
    }
    while (sum > 0xffff)
        sum = (sum & 0xffff) + (sum >> 16);
    return (uint16_t)~sum;
}

/* As a firewall that rejects. */
static void answer_with_reset(const struct network_host *sender, const struct segment *sent)
{
    struct segment reset = {.ip = {.version = 4,
                                   .ihl = sizeof reset.ip / 4,
                                   .tot_len = htons(sizeof reset),
                                   .ttl = IPDEFTTL,
                                   .protocol = IPPROTO_TCP,
                                   .saddr = sent->ip.daddr,
                                   .daddr = sent->ip.saddr},
                            .tcp = {.source = sent->tcp.dest,
                                    .dest = sent->tcp.source,
                                    .seq = sent->tcp.ack_seq,
                                    .ack_seq = htonl(ntohl(sent->tcp.seq) + sent->tcp.syn),
                                    .doff = sizeof reset.tcp / 4,
                                    .rst = 1,
                                    .ack = 1}};
    reset.ip.check = checksum(0, &reset.ip, sizeof reset.ip);
    size_t start = offsetof(struct segment, ip.saddr);
    reset.tcp.check = checksum(htons(IPPROTO_TCP + sizeof reset.tcp), (char *)&reset + start,
                               sizeof reset - start);
    if (!sent->tcp.rst)
        deliver(sender, &reset, sizeof reset);
}

static void route(const struct network_host *sender, const struct segment *segment, size_t len)
{
    if (len < sizeof *segment || segment->ip.version != 4 || segment->ip.protocol != IPPROTO_TCP)
        return;
    struct network_host *receiver = LIST_FIRST(&sender->network->hosts);
    while (receiver != NULL && receiver->address.s_addr != segment->ip.daddr)
        receiver = LIST_NEXT(receiver, siblings);
    if (receiver == NULL || faults_stall(sender->faults, receiver->faults))
        return;
    int64_t lag_ms = faults_lag_ms(sender->faults, receiver->faults);
    if (faults_cut(sender->faults, receiver->faults))
        answer_with_reset(sender, segment);
    else if (lag_ms > 0 && ntohs(segment->tcp.source) == sender->served_port)
        delay(receiver, segment, len, lag_ms);
    else
        deliver(receiver, segment, len);
}

static void on_packets(struct ev_loop *loop, ev_io *device, int events)
{
    (void)loop, (void)events;
    union {
        struct segment segment;
        char bytes[MTU];
    } packet;
    ssize_t len;
    for (int i = 0; i < PACKETS_PER_TURN && (len = read(device->fd, &packet, sizeof packet)) > 0;
         i++)
        route(device->data, &packet.segment, (size_t)len);
}

static bool set_address(int fd, unsigned long which, in_addr_t value)
{
    struct ifreq request = {.ifr_name = DEVICE};
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = value};
    memcpy(&request.ifr_addr, &address, sizeof address);
    return ioctl(fd, which, &request) == 0;
}

/* In the namespace that the thread is in. */
static bool make_device(int device_fd, struct in_addr address)
{
    int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    bool made =
        ioctl(device_fd, TUNSETIFF,
              &(struct ifreq){.ifr_name = DEVICE, .ifr_flags = IFF_TUN | IFF_NO_PI}) == 0 &&
        set_address(fd, SIOCSIFADDR, address.s_addr) &&
        set_address(fd, SIOCSIFNETMASK, htonl(IN_CLASSC_NET)) &&
        ioctl(fd, SIOCSIFMTU, &(struct ifreq){.ifr_name = DEVICE, .ifr_mtu = MTU}) == 0 &&
        ioctl(fd, SIOCSIFFLAGS, &(struct ifreq){.ifr_name = DEVICE, .ifr_flags = IFF_UP}) == 0 &&
        ioctl(fd, SIOCSIFFLAGS, &(struct ifreq){.ifr_name = "lo", .ifr_flags = IFF_UP}) == 0;
    close(fd);
    return made;
}

/* Moves the thread into a new namespace. The caller closes what it got even after a failure. */
static bool enter_new(struct network_host *host, struct failure *failure)
{
    if (unshare(CLONE_NEWNET) != 0)
        return FAIL(failure, "cannot make a network namespace, which takes root: %s",
                    strerror(errno));
    host->namespace_fd = open(OWN_NAMESPACE, O_RDONLY | O_CLOEXEC);
    ev_io_init(&host->device, on_packets, open("/dev/net/tun", O_RDWR | O_NONBLOCK | O_CLOEXEC),
               EV_READ);
    return (host->device.fd >= 0 && make_device(host->device.fd, host->address)) ||
           FAIL(failure, "cannot make a device with /dev/net/tun: %s", strerror(errno));
}

bool network_attach(struct network *network, struct network_host *host, const char *address,
                    struct failure *failure)
{
    int own_fd = open(OWN_NAMESPACE, O_RDONLY | O_CLOEXEC);
    inet_aton(address, &host->address);
    host->namespace_fd = host->device.fd = -1;
    bool entered = enter_new(host, failure);
    if (host->namespace_fd >= 0 && setns(own_fd, CLONE_NEWNET) != 0)
        entered = FAIL(failure, "cannot return from a network namespace: %s", strerror(errno));
    close(own_fd);
    host->network = network;
    LIST_INSERT_HEAD(&network->hosts, host, siblings);
    TAILQ_INIT(&host->delayed);
    ev_init(&host->due, on_due);
    host->device.data = host->due.data = host;
    if (entered)
        ev_io_start(network->loop, &host->device);
    return entered;
}

void network_detach(struct network_host *host)
{
    if (host->network == NULL)
        return;
    ev_io_stop(host->network->loop, &host->device);
    ev_timer_stop(host->network->loop, &host->due);
    for (struct packet *packet = TAILQ_FIRST(&host->delayed), *next; packet != NULL;
         packet = next) {
        next = TAILQ_NEXT(packet, queue);
        drop_delayed(host, packet);
    }
    close(host->device.fd);
    close(host->namespace_fd);
    LIST_REMOVE(host, siblings);
    host->network = NULL;
}
