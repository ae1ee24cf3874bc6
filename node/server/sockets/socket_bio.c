#include "node/server/sockets/socket_bio.h"

#include "proto/memory.h"

#include <stdint.h>
#include <sys/socket.h>

static int descriptor_of(BIO *bio)
{
    return (int)(intptr_t)BIO_get_data(bio);
}

static int outcome(BIO *bio, ssize_t result, int direction)
{
    BIO_clear_retry_flags(bio);
    if (result < 0 && BIO_sock_should_retry(-1))
        BIO_set_flags(bio, direction | BIO_FLAGS_SHOULD_RETRY);
    return (int)result;
}

static int receive(BIO *bio, char *room, int len)
{
    ssize_t result = recv(descriptor_of(bio), room, (size_t)len, 0);
    if (result == 0 && len > 0)
        BIO_set_flags(bio, BIO_FLAGS_IN_EOF);
    return outcome(bio, result, BIO_FLAGS_READ);
}

static int transmit(BIO *bio, const char *bytes, int len)
{
    return outcome(bio, send(descriptor_of(bio), bytes, (size_t)len, MSG_NOSIGNAL),
                   BIO_FLAGS_WRITE);
}

static long control(BIO *bio, int request, long number, void *pointer)
{
    (void)number, (void)pointer;
    if (request == BIO_CTRL_EOF)
        return BIO_test_flags(bio, BIO_FLAGS_IN_EOF) != 0;
    return request == BIO_CTRL_FLUSH;
}

BIO *socket_bio_create(int descriptor)
{
    static BIO_METHOD *method;
    if (method == NULL) {
        method = BIO_meth_new(BIO_get_new_index() | BIO_TYPE_SOURCE_SINK, "socket");
        if (method == NULL)
            memory_exhausted(0);
        BIO_meth_set_read(method, receive);
        BIO_meth_set_write(method, transmit);
        BIO_meth_set_ctrl(method, control);
    }
    BIO *bio = BIO_new(method);
    if (bio == NULL)
        memory_exhausted(0);
    BIO_set_data(bio, (void *)(intptr_t)descriptor); // NOLINT(performance-no-int-to-ptr)
    BIO_set_init(bio, 1);
    return bio;
}
