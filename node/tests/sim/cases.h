/* Chosen situations on the simulated cluster. Each function runs a group and returns its failures.
 */
#pragma once

#include "node/tests/sim/sim.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

int run_stream_cases(void);
int run_read_cases(void);
int run_fresh_cases(void);
int run_forward_cases(void);
int run_write_cases(void);
int run_failover_cases(void);
int run_recovery_cases(void);
int run_file_cases(void);
int run_date_cases(void);

/* A primary, machine 0, and replicas that have caught up with it. */
struct sim *case_create(int machine_count, const char *directives);
/* The same, in the hands of the operator, with these directives on files and a few writes. */
struct sim *cluster_with_files(int machine_count, const char *files, const char *directives);
/* So many batches of the workload, and a moment for them to spread. */
void machine_write(struct machine *machine, int batch_count);
/* Fails the test if a promise was broken on the way. */
void case_destroy(struct sim *sim);
void machine_configure(struct machine *machine, const char *name, const char *value);
/* Sets so many keys, to values of 100 bytes. */
void machine_fill(struct machine *machine, int key_count);
/* What LAPSE.POSITION answers. */
void machine_token(struct machine *machine, char token[POSITION_TOKEN_SIZE]);
/* Makes it the primary in the operator's eyes, and has every other node follow it. */
void cluster_settle_on(struct machine *primary);
/* Of the replication section. */
int64_t machine_info(const struct machine *machine, const char *field);
/* The reply is ":N". */
int64_t integer_of(const char *reply);

void assert_starts_with_at(const char *text, const char *prefix, const char *file, int line);
#define assert_starts_with(text, prefix) assert_starts_with_at(text, prefix, __FILE__, __LINE__)

/* The operator sends the commands, and what has come back by the end of that turn is compared. */
#define assert_reply(machine, commands, expected) \
    assert_string_equal(machine_call(machine, OPERATOR, "%s", commands), expected)
#define assert_refused(machine, commands, prefix) \
    assert_starts_with(machine_call(machine, OPERATOR, "%s", commands), prefix)

#define OK "+OK\r\n"
#define NIL "$-1\r\n"
/* The reply for a value of one byte. */
#define VALUE(text) "$1\r\n" text "\r\n"

/* The replies that have come for a client since its last call. */
#define machine_poll(machine, role) machine_call(machine, role, "%s", "")
