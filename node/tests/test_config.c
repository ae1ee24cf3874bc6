#include "node/config/config.h"
#include "node/config/log.h"
#include "node/config/machine_memory.h"
#include "node/config/text_file.h"

#include <ftw.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cmocka.h>

struct fixture {
    struct config config;
    struct buffer error;
    struct buffer text;
    char directory[32];
    char *previous_directory;
};

static int set_up(void **state)
{
    struct fixture *fixture = calloc(1, sizeof(*fixture));
    *fixture = (struct fixture){.directory = "/tmp/lapse-config-XXXXXX"};
    fixture->previous_directory = getcwd(NULL, 0);
    assert_non_null(mkdtemp(fixture->directory));
    assert_int_equal(chdir(fixture->directory), 0);
    config_init(&fixture->config);
    *state = fixture;
    return 0;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
    (void)status, (void)kind, (void)walk;
    return remove(path);
}

static int tear_down(void **state)
{
    struct fixture *fixture = *state;
    assert_int_equal(chdir(fixture->previous_directory), 0);
    assert_int_equal(nftw(fixture->directory, remove_entry, 8, FTW_DEPTH | FTW_PHYS), 0);
    config_free(&fixture->config);
    buffer_free(&fixture->error);
    buffer_free(&fixture->text);
    free(fixture->previous_directory);
    free(fixture);
    return 0;
}

static void write_file(const char *path, const char *text)
{
    char parent[128] = "";
    for (const char *slash = path; (slash = strchr(slash + 1, '/')) != NULL;) {
        memcpy(parent, path, (size_t)(slash - path));
        mkdir(parent, 0700);
    }
    assert_true(text_file_replace(path, slice_of(text)));
}

static const char *finish(struct buffer *text)
{
    buffer_append_byte(text, '\0');
    text->len = 0;
    return text->data;
}

static const char *read_file(struct fixture *fixture, const char *path)
{
    assert_true(text_file_read(path, &fixture->text));
    return finish(&fixture->text);
}

static const char *value_of(struct fixture *fixture, const char *name)
{
    config_format(&fixture->config, name, &fixture->text);
    return finish(&fixture->text);
}

/* These three return the error, or "". */
static const char *load(struct fixture *fixture, const char *text)
{
    bool loaded = config_load_text(&fixture->config, "a.conf", slice_of(text), &fixture->error);
    assert_int_equal(loaded, fixture->error.len == 0);
    return finish(&fixture->error);
}

static const char *start_with(struct fixture *fixture, char **arguments)
{
    int count = 0;
    while (arguments[count] != NULL)
        count++;
    config_free(&fixture->config);
    config_init(&fixture->config);
    bool loaded = config_load_arguments(&fixture->config, count, arguments, &fixture->error);
    assert_int_equal(loaded, fixture->error.len == 0);
    return finish(&fixture->error);
}

static const char *set_to(struct fixture *fixture, const char **texts)
{
    struct slice words[8];
    size_t count = 0;
    for (; texts[count] != NULL; count++)
        words[count] = slice_of(texts[count]);
    bool done = config_set(&fixture->config, words, count, false, &fixture->error);
    assert_int_equal(done, fixture->error.len == 0);
    return finish(&fixture->error);
}

#define START(...) start_with(*state, (char *[]){__VA_ARGS__, NULL})
#define SET(...) set_to(*state, (const char *[]){__VA_ARGS__, NULL})
#define assert_ok(error) assert_string_equal(error, "")
#define assert_contains(text, part) assert_non_null(strstr(text, part))

static void defaults_are_closed(void **state)
{
    struct fixture *fixture = *state;
    assert_string_equal(value_of(fixture, "bind"), "127.0.0.1 -::1");
    assert_true(fixture->config.protected_mode);
    assert_int_equal(fixture->config.maxmemory.bytes, machine_memory_limit("") / 100 * 75);
    assert_int_equal(fixture->config.maxmemory_policy, POLICY_NOEVICTION);
    assert_contains(SET("dir", "/"), "can't set protected config");
    assert_contains(SET("dbfilename", "x"), "can't set protected config");
    assert_contains(SET("enable-protected-configs", "yes"), "can't set immutable config");
}

static void a_file_reads_the_same_however_it_was_saved(void **state)
{
    struct fixture *fixture = *state;
    assert_ok(load(fixture, "\xef\xbb\xbfPORT\t7000 \r\n\r\n  # it's a comment\r\n"
                            "Maxmemory 2GB\rrequirepass 'a b'\n\tslaveof \"host\" 1\n"
                            "expire-strategy Sampled"));
    assert_int_equal(fixture->config.port, 7000);
    assert_int_equal(fixture->config.maxmemory.bytes, 2UL << 30);
    assert_string_equal(fixture->config.requirepass, "a b");
    assert_string_equal(value_of(fixture, "replicaof"), "host 1");
    assert_int_equal(fixture->config.expire_strategy, EXPIRE_SAMPLED);
}

static void an_error_names_file_line_and_cause(void **state)
{
    static const char *const cases[][2] = {
        {"\r\nprot 1", "a.conf:2: prot: unknown directive"},
        {"port 65536", "a.conf:1: port: argument must be between 0 and 65535 inclusive"},
        {"port", "a.conf:1: port: wrong number of arguments"},
        {"port 1 # mine", "a.conf:1: port: a comment needs a line of its own"},
        {"requirepass \"secret", "a.conf:1: unbalanced quotes"},
        {"maxmemory 9000000000000gb",
         "a.conf:1: maxmemory: argument must be a memory or percent value"},
        {"dir missing", "a.conf:1: dir: No such file or directory"},
        {"loadmodule x.so", "a.conf:1: loadmodule: there are no modules"},
        {"slave-read-only no", "a.conf:1: slave-read-only: replica-read-only must be \"yes\": "
                               "replicas are always read-only"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_string_equal(load(*state, cases[i][0]), cases[i][1]);
}

static void flags_follow_the_file_and_win(void **state)
{
    struct fixture *fixture = *state;
    write_file("a.conf", "port 1\nhz 20\n");
    assert_ok(START("a.conf", "--port", "2", "--save", "--replicaof", "host 3", "--timeout 4",
                    "--requirepass", "--dashes", "--bind", "a", "b", "--databases=5"));
    assert_int_equal(fixture->config.port, 2);
    assert_int_equal(fixture->config.hz, 20);
    assert_int_equal(fixture->config.replicaof.port, 3);
    assert_int_equal(fixture->config.timeout_seconds, 4);
    assert_int_equal(fixture->config.databases, 5);
    assert_string_equal(fixture->config.requirepass, "--dashes");
    assert_string_equal(value_of(fixture, "bind"), "a b");
    assert_ok(START("--requirepass=a b", "--hz", "1000"));
    assert_string_equal(fixture->config.requirepass, "a b");
    assert_int_equal(fixture->config.hz, 500);
    assert_contains(START("none.conf"), "none.conf: No such file");
    assert_contains(START("a.conf", "port"), "expected --directive");
    assert_contains(START("/dev/zero"), "File too large");
}

static void includes_nest_but_cannot_loop(void **state)
{
    struct fixture *fixture = *state;
    write_file("d/1.conf", "hz 11\n");
    write_file("d/2.conf", "hz 12\n");
    assert_ok(load(fixture, "include d/*.conf\ninclude none/*.conf"));
    assert_int_equal(fixture->config.hz, 12);
    assert_contains(load(fixture, "include none.conf"), "No such file");
    write_file("loop.conf", "include loop.conf\n");
    assert_contains(load(fixture, "include loop.conf"), "include itself");
    write_file("odd[1]/a.conf", "hz 13\n");
    write_file("odd[1]/b.conf", "port 14\n");
    assert_ok(load(fixture, "dir odd[1]\ninclude a.conf\ninclude b.*"));
    assert_int_equal(fixture->config.hz, 13);
    assert_int_equal(fixture->config.port, 14);
    assert_contains(load(fixture, "include none.conf"), "No such file");
}

static void directives_without_effect_are_remembered_and_listed(void **state)
{
    struct fixture *fixture = *state;
    assert_ok(load(fixture, "hash-max-ziplist-entries 5\nreplica-read-only YES\nhz 5"));
    assert_string_equal(value_of(fixture, "hash-max-listpack-entries"), "5");
    config_list_inert(&fixture->config, &fixture->text);
    assert_string_equal(finish(&fixture->text), "hash-max-listpack-entries");
    assert_contains(SET("activerehashing", "maybe"), "'yes' or 'no'");
}

static bool refuse_port_1(void *context, struct buffer *error)
{
    const struct config *config = context;
    if (config->port == 1)
        buffer_printf(error, "taken");
    return config->port != 1;
}

static bool record_hz(void *context, struct buffer *error)
{
    (void)error;
    struct fixture *fixture = context;
    buffer_printf(&fixture->text, "%d ", fixture->config.hz);
    return true;
}

static void a_set_of_several_is_all_or_nothing(void **state)
{
    struct fixture *fixture = *state;
    config_listen(&fixture->config, "bind h?", record_hz, fixture);
    config_listen(&fixture->config, "port", refuse_port_1, &fixture->config);
    assert_contains(SET("hz", "20", "maxmemory", "1", "timeout", "x"), "'timeout'");
    assert_int_equal(fixture->config.maxmemory.percent, 75);
    assert_contains(SET("hz", "20", "HZ", "30"), "duplicate parameter");
    assert_string_equal(SET("hz", "20", "port", "1"),
                        "CONFIG SET failed (possibly related to argument 'port') - taken");
    assert_int_equal(fixture->config.port, 6379);
    assert_ok(SET("port", "2"));
    assert_ok(SET("hz", "40"));
    assert_string_equal(finish(&fixture->text), "20 10 40 ");
}

static void append_pair(void *context, struct slice name, struct slice value)
{
    buffer_printf(context, "%.*s=%.*s\n", SLICE_FORMAT(name), SLICE_FORMAT(value));
}

static char *every_value(struct fixture *fixture)
{
    struct buffer all = {0};
    config_get(&fixture->config, &SLICE("*"), 1, append_pair, &all);
    return all.data;
}

static void a_rewritten_file_gives_the_same_settings(void **state)
{
    struct fixture *fixture = *state;
    write_file("more.conf", "hz 30\nreplicaof old 1\n");
    write_file("a.conf", "# Mine.\nhz 20\nport 1\nport 2\ninclude more.conf\n");
    assert_ok(START("a.conf", "--user", "ann", "on", ">a b"));
    assert_ok(SET("hz", "10", "masterauth", "x\"\nport 9 \\ \xff", "maxmemory", "10%"));
    assert_ok(SET("client-output-buffer-limit", "pubsub 1k 1kb 1", "notify-keyspace-events", "KEA",
                  "expired-stream", "'my key' 5"));
    assert_ok(SET("bind", "", "tls-protocols", "TLSv1.2 tlsv1.3", "oom-score-adj-values", "1 2 3"));
    config_set_replicaof(&fixture->config, SLICE(""), 0);
    char *before = every_value(fixture);
    assert_true(config_rewrite(&fixture->config, &fixture->error));
    char *first = strdup(read_file(fixture, "a.conf"));
    assert_contains(first, "# Mine.\nport 2\ninclude more.conf\n# Generated by CONFIG REWRITE\n");
    assert_contains(first, "maxmemory 10%\n");
    assert_contains(first, "user ann on \">a b\"\n");

    assert_ok(START("a.conf"));
    char *after = every_value(fixture);
    assert_string_equal(before, after);
    free(before);
    free(after);
    free(first);
}

static void a_rewrite_leaves_out_a_flag_that_is_for_one_start(void **state)
{
    struct fixture *fixture = *state;
    static const char *const files[] = {"# Mine.\n", "RECOVER-from-replicas  yes\n",
                                        "recover-from-replicas no\n", "include more.conf\n"};
    write_file("more.conf", "recover-from-replicas yes\n");
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        write_file("a.conf", files[i]);
        assert_ok(START("a.conf", "--recover-from-replicas", "no", "--hz", "30"));
        assert_false(fixture->config.recover_from_replicas);
        assert_string_not_equal(SET("recover-from-replicas", "no", "hz", "x"), "");
        assert_true(config_rewrite(&fixture->config, &fixture->error));
        const char *text = read_file(fixture, "a.conf");
        assert_memory_equal(text, files[i], strlen(files[i]));
        assert_null(strstr(text + strlen(files[i]), "recover"));
        assert_contains(text, "hz 30\n");

        assert_ok(SET("recover-from-replicas", "no"));
        assert_true(config_rewrite(&fixture->config, &fixture->error));
        assert_ok(START("a.conf"));
        assert_false(fixture->config.recover_from_replicas);
    }
}

static void a_coordinators_urls_are_checked_without_being_shown(void **state)
{
    struct fixture *fixture = *state;
    static const char *const faults[][2] = {
        {"a:2379", "URL 1 must start with http://"},
        {"http://a:1,grpc://b:1", "URL 2 must start with http://"},
        {"http://root:hidden@a:1", "coordinator-password"},
        {"http://root:hidden,more@a:1", "URL 1 has a port that"},
        {"http://a", "no port"},
        {"http://[::1]", "no port"},
        {"http://", "no host"},
        {"http://a:65536", "1 to 65535"},
        {"http://a:1/v3", "has a path"},
        {"http://::1:2379", "brackets"},
        {"http://a:1,https://b:1", "all http:// or all https://"},
        {",", "expected etcd's client URLs"},
    };
    for (size_t i = 0; i < COUNT_OF(faults); i++) {
        const char *error = SET("coordinator", faults[i][0]);
        assert_contains(error, faults[i][1]);
        assert_null(strstr(error, "hidden"));
        assert_int_equal(fixture->config.replica_reads, REPLICA_READS_BOUNDED);
    }
    assert_ok(load(fixture, "COORDINATOR HTTP://Etcd-1:2379/, http://[::1]:1\thttp://b:2,\r\n"));
    assert_string_equal(fixture->config.coordinator,
                        "http://etcd-1:2379,http://[::1]:1,http://b:2");
}

static void a_coordinator_fixes_the_names_and_stays(void **state)
{
    assert_contains(START("--cluster-enabled", "yes"), "needs a coordinator");
    assert_contains(START("--replicaof", "a", "1", "--coordinator", "http://a:1"),
                    "remove replicaof");
    assert_ok(START("--coordinator", "http://a:1", "--replicaof", "no", "one"));
    assert_ok(START("--hz", "10"));
    assert_contains(SET("shard", "a/b"), "letters, digits");
    assert_contains(SET("coordinator-prefix", ""), "letters, digits");
    assert_ok(SET("coordinator", "http://a:1", "shard", "two"));
    assert_contains(SET("shard", "three"), "can't change");
    assert_contains(SET("coordinator-prefix", "other"), "can't change");
    assert_contains(SET("coordinator", " "), "can't do without");
    assert_ok(SET("coordinator", "http://b:1", "shard", "two"));
}

static void a_coordinator_changes_only_defaults_and_a_rewrite_keeps_that(void **state)
{
    struct fixture *fixture = *state;
    write_file("more.conf", "replicaof a 1\n");
    static const char *const files[] = {"replicaof a 1\n", "include more.conf\n"};
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        write_file("a.conf", files[i]);
        assert_ok(START("a.conf", "--replica-writes", "refuse"));
        assert_ok(SET("coordinator", "http://a:1"));
        for (int starts = 0; starts < 2; starts++) {
            assert_int_equal(fixture->config.replica_reads, REPLICA_READS_FRESH);
            assert_int_equal(fixture->config.replica_writes, REPLICA_WRITES_REFUSE);
            assert_true(config_rewrite(&fixture->config, &fixture->error));
            assert_null(strstr(read_file(fixture, "a.conf"), "replica-reads"));
            assert_ok(START("a.conf"));
        }
        assert_ok(SET("replica-reads", "bounded"));
        assert_ok(SET("coordinator", "http://b:1"));
        assert_true(config_rewrite(&fixture->config, &fixture->error));
        assert_ok(START("a.conf"));
        assert_int_equal(fixture->config.replica_reads, REPLICA_READS_BOUNDED);
    }
}

static void a_rewrite_keeps_links_and_permissions(void **state)
{
    struct fixture *fixture = *state;
    write_file("real.conf", "hz 20\r\n");
    assert_int_equal(chmod("real.conf", 0640) | symlink("real.conf", "a.conf"), 0);
    assert_ok(START("a.conf"));
    assert_ok(SET("hz", "30"));
    assert_true(config_rewrite(&fixture->config, &fixture->error));
    assert_contains(read_file(fixture, "real.conf"), "hz 30\r\n");
    struct stat status;
    assert_int_equal(stat("real.conf", &status), 0);
    assert_int_equal(status.st_mode & ACCESSPERMS, 0640);
}

static void the_tightest_cgroup_limit_counts(void **state)
{
    (void)state;
    assert_int_equal(machine_memory_limit("."), machine_memory_total());
    write_file("proc/self/cgroup", "0::/a/b\n");
    write_file("sys/fs/cgroup/a/b/memory.max", "max\n");
    write_file("sys/fs/cgroup/a/memory.max", "5000\n");
    assert_int_equal(machine_memory_limit("."), 5000);
    write_file("proc/self/cgroup", "5:cpu:/x\n4:memory:/docker/1\n");
    write_file("sys/fs/cgroup/memory/memory.limit_in_bytes", "7000\n");
    assert_int_equal(machine_memory_limit("."), 7000);
}

static void the_log_keeps_a_message_on_one_line(void **state)
{
    struct fixture *fixture = *state;
    struct log log;
    assert_ok(load(fixture, "logfile out.log"));
    assert_true(log_open(&log, &fixture->config, &fixture->error));
    log_verbose(&log, "hidden");
    log_warning(&log, "key %s", "a\n\x1b");
    log_close(&log);
    assert_string_equal(strchr(read_file(fixture, "out.log"), '#'), "# key a\\x0a\\x1b\n");
    assert_null(strstr(read_file(fixture, "out.log"), "hidden"));

    assert_ok(load(fixture, "logfile missing/out.log"));
    assert_false(log_open(&log, &fixture->config, &fixture->error));
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(defaults_are_closed),
        TEST(a_file_reads_the_same_however_it_was_saved),
        TEST(an_error_names_file_line_and_cause),
        TEST(flags_follow_the_file_and_win),
        TEST(includes_nest_but_cannot_loop),
        TEST(directives_without_effect_are_remembered_and_listed),
        TEST(a_set_of_several_is_all_or_nothing),
        TEST(a_rewritten_file_gives_the_same_settings),
        TEST(a_rewrite_leaves_out_a_flag_that_is_for_one_start),
        TEST(a_coordinators_urls_are_checked_without_being_shown),
        TEST(a_coordinator_fixes_the_names_and_stays),
        TEST(a_coordinator_changes_only_defaults_and_a_rewrite_keeps_that),
        TEST(a_rewrite_keeps_links_and_permissions),
        TEST(the_tightest_cgroup_limit_counts),
        TEST(the_log_keeps_a_message_on_one_line),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
