/* One run of a script or function for a client. */
#pragma once

#include "node/scripting/host.h"
#include "node/scripting/vm/vm.h"

/* A script or a function. */
struct program {
    const char *name; /* a script's is its digest */
    unsigned flags;   /* enum script_flag */
    bool is_function;
    struct vm_handle handle;
};

struct run {
    struct call *call; /* the EVAL or FCALL */
    const struct program *program;
    size_t key_count;
    struct call command; /* that the script is running, or ran last */
    bool is_read_only;
    bool has_written;
    bool is_killed;
    bool has_slot; /* in a cluster, once it has used a key */
    unsigned slot;
    int64_t started_us;
    int64_t next_pause_us; /* to serve other clients */
};

/* The flags of an EVAL or FCALL, given its row's and those of what it runs. */
unsigned run_command_flags(unsigned row_flags, unsigned script_flags);
/* Reads argument 2. */
bool run_read_key_count(struct call *call, const char *not_a_number, size_t *key_count);
/* The vm must hold the program. */
void run_program(struct vm *vm, struct call *call, const struct program *program, size_t key_count);

/* A script with a shebang keeps to one slot, unless its flags say otherwise. */
bool run_may_use_slot(struct run *run, unsigned slot);
/* Runs a command of the script, and leaves its reply in vm->command_reply. */
void run_command(struct vm *vm, const struct slice *argv, size_t argc);

/* SCRIPT KILL and FUNCTION KILL. The run is NULL if there is none. */
void run_kill(struct call *call, struct run *run, bool is_function);
