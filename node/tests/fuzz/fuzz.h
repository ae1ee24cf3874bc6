/* The fuzzers' targets. Each has libFuzzer's signature, opens no socket, and aborts on a fault. */
#pragma once

#include "node/admin/admin.h"
#include "node/tests/fixture.h"

#include <assert.h>

int fuzz_requests(const uint8_t *data, size_t size);
int fuzz_frames(const uint8_t *data, size_t size);
int fuzz_psync(const uint8_t *data, size_t size);
int fuzz_files(const uint8_t *data, size_t size);
int fuzz_rdb(const uint8_t *data, size_t size);
int fuzz_config(const uint8_t *data, size_t size);

/* A fixture that also has the commands about the server, with small limits. */
struct subject {
    struct fixture *fixture;
    struct admin *admin;
};

void subject_open(struct subject *subject);
void subject_close(struct subject *subject);

/* Reads, changes and dumps each key as its type allows: what has loaded must be fit for use. */
void use_every_key(struct engine *engine);
/* A copy whose frames have the right checksums, which a fuzzer would never find. */
struct buffer frames_resealed(struct slice bytes);

enum {
    MEMORY_PATH_SIZE = 32
};
/* Returns the descriptor of a file in memory that holds the bytes, and its path. */
int memory_file(struct slice bytes, char path[MEMORY_PATH_SIZE]);
