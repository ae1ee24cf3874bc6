#include "node/tests/sim/sim.h"

#include <inttypes.h>

/* K is a key, V a value, M a member, T a TTL in milliseconds, N a small number, D a database, and
 * W a long run of members. The keys are few, so types clash and commands meet expired keys. */
static const char *const commands[] = {
    "SET $K $V",
    "SET $K $V PX $T",
    "SET $K $V PX $T",
    "SET $K $N KEEPTTL",
    "MSET $K $V $K $V $K $V",
    "GETEX $K PX $T",
    "GET $K",
    "SET $K $N IFNE $N PX $T;DELEX $K IFEQ $N;DELIFEQ $K $N",
    "MSETEX 2 $K $V $K $V PX $T",
    "INCREX $K BYINT $N UBOUND 20 SATURATE PX $T ENX",
    "BITOP ONE $K $K $K $K",
    "APPEND $K $V",
    "SETRANGE $K 20000 $V",
    "INCRBY $K $N",
    "INCRBYFLOAT $K 0.1",
    "DEL $K $K",
    "PEXPIRE $K $T",
    "PERSIST $K",
    "RENAME $K $K",
    "COPY $K $K DB $D REPLACE",
    "MOVE $K $D",
    "PUBLISH channel $V",
    "HSET $K $M $V $M $V",
    "HPEXPIRE $K $T FIELDS 2 $M $M",
    "HSETEX $K XX PX $T FIELDS 1 $M $V",
    "HDEL $K $M",
    "RPUSH $K $W",
    "LPUSH $K $V",
    "LPOP $K $N",
    "LMOVE $K $K RIGHT LEFT",
    "SADD $K $W",
    "SPOP $K $N",
    "ZINCRBY $K 1.5 $M",
    "ZPOPMIN $K",
    "ZUNIONSTORE $K 2 $K $K",
    "SUNIONSTORE $K $K $K",
    "SORT $K ALPHA STORE $K",
    "SETBIT $K 200000 1",
    "PFADD $K $W",
    "XADD $K MAXLEN 5 * $M $V;XGROUP CREATE $K group 0",
    "XREADGROUP GROUP group $M COUNT 2 STREAMS $K >",
    "XAUTOCLAIM $K group $M $N 0",
    "XADD stream IDMP $M $N ACKED MAXLEN 5 * $M $V;XCFGSET stream IDMP-DURATION 1 IDMP-MAXSIZE 3",
    "XADD stream IDMPAUTO $M DELREF MAXLEN 9 * $M $N;XGROUP CREATE stream group 0",
    ("XADD queue $N $M $V;XGROUP CREATE queue group 0;XREADGROUP GROUP group $M CLAIM $T STREAMS "
     "queue >"),
    "XNACK queue group FAIL IDS 2 $N $N FORCE;XACKDEL queue group ACKED IDS 1 $N",
    "XDELEX queue DELREF IDS 1 $N;RENAME $K queue;COPY stream $K REPLACE",
    "MULTI;SET $K $V PX $T;INCR $K;APPEND $K $V;RENAME $K $K;SET $K $V;EXEC",
    "SELECT $D;SET $K $V PX $T;SELECT 0",
};

/* Leases live in database 0 and say nothing false wherever these move them. */
static const char *const rare_commands[] = {"SWAPDB $D $D", "SELECT $D;FLUSHDB;SELECT 0"};

static void add_value(struct sim *sim, struct buffer *line)
{
    size_t len = 1 + (size_t)sim_below(sim, sim_below(sim, 8) == 0 ? 600 : 12);
    memset(buffer_extend(line, len), 'a' + (int)sim_below(sim, 26), len);
}

static void add_word(struct sim *sim, char letter, const char *key_prefix, struct buffer *line)
{
    switch (letter) {
    case 'K':
        buffer_printf(line, "%skey%" PRId64, key_prefix, sim_below(sim, 20));
        break;
    case 'M':
        buffer_printf(line, "member%" PRId64, sim_below(sim, 5));
        break;
    case 'T':
        buffer_printf(line, "%" PRId64, 1 + sim_below(sim, sim_below(sim, 2) ? 100 : 5000));
        break;
    case 'N':
        buffer_printf(line, "%" PRId64, sim_below(sim, 9));
        break;
    case 'D':
        buffer_printf(line, "%" PRId64, sim_below(sim, 3));
        break;
    case 'W':
        for (int64_t left = sim_below(sim, 10) == 0 ? 150 : 3; left >= 0; left--)
            buffer_printf(line, "w%" PRId64 "%s", sim_below(sim, 1000), left > 0 ? " " : "");
        break;
    default:
        add_value(sim, line);
    }
}

static void expand(struct sim *sim, const char *pattern, const char *key_prefix,
                   struct buffer *line)
{
    for (; *pattern != '\0'; pattern++) {
        if (*pattern == '$')
            add_word(sim, *++pattern, key_prefix, line);
        else
            buffer_append_byte(line, *pattern);
    }
}

void workload_add_command(struct sim *sim, const char *key_prefix, struct buffer *line)
{
    expand(sim, commands[sim_below(sim, COUNT_OF(commands))], key_prefix, line);
}

static bool runs_at_once(const struct machine *machine)
{
    const struct process *process = machine->process;
    unsigned for_sessions = CMD_NO_SCRIPT | CMD_ADMIN;
    return (process->engine->guarded_flags & ~for_sessions) == 0 &&
           machine_has_answered(machine, WRITER);
}

/* What the checks read. Returns the date that it gives a key, or 0. */
static int64_t add_witnesses(struct machine *machine, struct buffer *line)
{
    struct sim *sim = machine->sim;
    int write = sim->write_count++;
    int64_t date_ms = 0;
    buffer_printf(line, "SELECT %d;SET renewed %d PX %d;SETBIT ledger %d 1;", LEDGER_DATABASE,
                  write, RENEWED_KEY_TTL_MS, write);
    if (sim_below(sim, 4) == 0)
        buffer_printf(line, "SET t%" PRId64 " %d PX %d;", sim_below(sim, TIMED_KEYS), write,
                      TIMED_KEY_TTL_MS);
    if (runs_at_once(machine) && !sim->models_redis && sim_below(sim, 4) == 0) {
        date_ms = machine_wall_ms(machine) + 100 + sim_below(sim, 5000);
        buffer_printf(line, "SET date v PXAT %" PRId64 ";", date_ms);
    }
    buffer_printf(line, "SELECT 0;");
    return date_ms;
}

/* Under appendfsync always, a write that is answered is durable, and so are all before it. */
static void note_answers(struct machine *machine, const char *replies)
{
    struct process *process = machine->process;
    if (strstr(replies, "-ERR unknown") != NULL || strstr(replies, "-ERR syntax") != NULL)
        sim_violate(machine->sim, "the workload has a bad command: %s", replies);
    if (strstr(replies, "-UNCONFIRMED") != NULL || strstr(replies, "-MISCONF") != NULL ||
        strstr(replies, "(closed)") != NULL)
        process->unanswered = (struct ledger){0};
    if (process->config.appendonly && process->config.appendfsync == FSYNC_ALWAYS &&
        machine_has_answered(machine, WRITER))
        check_note_durable(machine, &process->unanswered);
}

static void add_command(struct machine *machine, struct buffer *line)
{
    struct sim *sim = machine->sim;
    if (runs_at_once(machine) && sim_below(sim, 5) == 0) {
        int64_t ttl_ms = 5 + sim_below(sim, 300);
        buffer_printf(line, "SET lease%" PRId64 " %" PRId64 " PX %" PRId64,
                      sim_below(sim, LEASE_KEYS), machine->process->store->now_ms + ttl_ms, ttl_ms);
        return;
    }
    const char *pattern = sim_below(sim, 60) == 0
                              ? rare_commands[sim_below(sim, COUNT_OF(rare_commands))]
                              : commands[sim_below(sim, COUNT_OF(commands))];
    expand(sim, pattern, "", line);
}

void workload_write(struct machine *machine)
{
    struct process *process = machine->process;
    /* A client that is kept waiting does not pile up more. */
    if (process->clients[WRITER].pending.len > 0 || machine->sim->write_count == LEDGER_WRITES_MAX)
        return;
    note_answers(machine, machine_call(machine, WRITER, "%s", ""));
    bool is_taken = runs_at_once(machine);
    struct buffer line = {0};
    int64_t date_ms = add_witnesses(machine, &line);
    for (int64_t left = sim_below(machine->sim, 4); left >= 0; left--) {
        add_command(machine, &line);
        buffer_append(&line, left > 0 ? SLICE(";") : SLICE(""));
    }
    const char *replies = machine_call(machine, WRITER, "%.*s", SLICE_FORMAT(buffer_slice(&line)));
    if (is_taken)
        process->unanswered = ledger_of(process->store);
    note_answers(machine, replies);
    if (date_ms != 0)
        check_date(machine, date_ms);
    buffer_free(&line);
}
