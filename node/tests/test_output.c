#include "node/clients/client/output.h"
#include "node/tests/fixture.h"

#include <sys/mman.h>

static void without_a_limit_a_reply_is_cut_at_two_gigabytes(void **state)
{
    struct client *client = &((struct fixture *)*state)->client;
    size_t len = (size_t)2 << 30;
    /* Never read, so it takes no memory. */
    char *zeroes = mmap(NULL, len, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert_ptr_not_equal(zeroes, MAP_FAILED);
    client_limit_reply(client);
    assert_int_equal(client->reply.len_max, len);

    reply_array(&client->reply, 1);
    reply_bulk(&client->reply, (struct slice){zeroes, len});
    client_replied(client);
    assert_in_range(client_output_len(client), 0, 64);
    assert_int_equal(client->state, CLIENT_CLOSED);
    munmap(zeroes, len);
}

static void a_large_reply_that_fills_the_socket_paces_its_client(void **state)
{
    struct client *client = &((struct fixture *)*state)->client;
    uint64_t mark = client_output_position(client);
    client->dropped_len += 1 << 20;
    assert_false(client_wants_pacing(client, mark));
    client->unsent_len = 1;
    assert_true(client_wants_pacing(client, mark));
    assert_false(client_wants_pacing(client, client_output_position(client)));
    client->unsent_len = 0;
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FIXTURE_TEST(without_a_limit_a_reply_is_cut_at_two_gigabytes),
        FIXTURE_TEST(a_large_reply_that_fills_the_socket_paces_its_client),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
