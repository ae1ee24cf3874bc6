#include "cluster-tests/bench/load/options.h"

#include "proto/slots.h"

#include <ctype.h>
#include <err.h>
#include <errno.h>
#include <getopt.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char usage[] =
    "Usage: lapse-load --port N | --socket PATH [OPTION...] TEMPLATE...\n"
    "Sends the templates in turn on each connection to a server on this machine, and prints\n"
    "counts and round-trip times as JSON. Example: '9*GET k:{key}' 'SET k:{key} {value}'\n\n"
    "  {key} {member}        a new draw, as 16 or 8 hexadecimal digits\n"
    "  {key=} {member=}      the connection's last draw again\n"
    "  {100-999}             a number; both ends have equally many digits\n"
    "  {hex:00ff}            these bytes\n"
    "  {value}               random letters; a word of its own\n\n"
    "  --connections N       (50)\n"
    "  --pipeline N          requests in a batch (32)\n"
    "  --seconds S           stop after so long\n"
    "  --requests N          stop after so many\n"
    "  --rate R              at most R requests a second\n"
    "  --keys N              different keys (1000000)\n"
    "  --members N           different members (1)\n"
    "  --value-size N[-M]    bytes (32)\n"
    "  --zipf S              draw keys by Zipf's law with an exponent below 1\n"
    "  --sequential          visit each member of each key in order, one a request\n"
    "  --slots-below N       draw only such numbers that key:{key} lies in those hash slots\n"
    "  --seed N              (1)\n"
    "  --multi               wrap each batch in MULTI and EXEC\n"
    "  --setup COMMAND       send first on each connection, e.g. 'HELLO 3' or 'AUTH user secret'\n"
    "  --subscribers N       further connections that listen to the channel 'news'\n"
    "  --tls                 use TLS, without checking the certificate\n"
    "  --controlled          print 'ready', start on a line of input and stop at its end\n";

static const struct option known[] = {
    {"port", required_argument, NULL, 'p'},
    {"socket", required_argument, NULL, 'U'},
    {"connections", required_argument, NULL, 'c'},
    {"pipeline", required_argument, NULL, 'P'},
    {"subscribers", required_argument, NULL, 'b'},
    {"seconds", required_argument, NULL, 's'},
    {"requests", required_argument, NULL, 'n'},
    {"rate", required_argument, NULL, 'r'},
    {"keys", required_argument, NULL, 'k'},
    {"members", required_argument, NULL, 'm'},
    {"value-size", required_argument, NULL, 'v'},
    {"zipf", required_argument, NULL, 'z'},
    {"seed", required_argument, NULL, 'e'},
    {"slots-below", required_argument, NULL, 'S'},
    {"setup", required_argument, NULL, 'u'},
    {"sequential", no_argument, NULL, 'q'},
    {"multi", no_argument, NULL, 'M'},
    {"tls", no_argument, NULL, 't'},
    {"controlled", no_argument, NULL, 'C'},
    {"help", no_argument, NULL, 'h'},
    {NULL, 0, NULL, 0},
};

static uint64_t whole(const char *name, const char *text, uint64_t least, uint64_t most)
{
    char *end;
    errno = 0;
    uint64_t number = strtoull(text, &end, 10);
    if (!isdigit((unsigned char)*text) || *end != '\0' || errno != 0 || number < least ||
        number > most)
        errx(2, "--%s takes a whole number from %" PRIu64 " to %" PRIu64 ", not '%s'", name, least,
             most, text);
    return number;
}

static double positive(const char *name, const char *text, double below)
{
    char *end;
    double number = strtod(text, &end);
    if (*end != '\0' || !(number > 0 && number < below))
        errx(2, "--%s takes a number above 0 and below %g, not '%s'", name, below, text);
    return number;
}

static void set_value_size(struct options *options, const char *name, char *text)
{
    const uint64_t most = 512 << 20;
    const char *first = strsep(&text, "-");
    options->value_min = whole(name, first, 0, most);
    options->value_max = whole(name, text != NULL ? text : first, options->value_min, most);
}

static void set(struct options *options, const struct option *option, char *text)
{
    const char *name = option->name;
    switch (option->val) {
    case 'p':
        options->port = whole(name, text, 1, UINT16_MAX);
        break;
    case 'U':
        options->path = text;
        break;
    case 'c':
        options->connections = whole(name, text, 1, 50000);
        break;
    case 'b':
        options->subscribers = whole(name, text, 0, 50000);
        break;
    case 'P':
        options->pipeline = whole(name, text, 1, 100000);
        break;
    case 'n':
        options->requests = whole(name, text, 1, INT64_MAX);
        break;
    case 'k':
        options->keys = whole(name, text, 1, INT64_MAX);
        break;
    case 'm':
        options->members = whole(name, text, 1, UINT32_MAX);
        break;
    case 'e':
        options->seed = whole(name, text, 0, UINT64_MAX);
        break;
    case 'S':
        options->slots_below = whole(name, text, 1, SLOT_COUNT);
        break;
    case 's':
        options->seconds = positive(name, text, 1e6);
        break;
    case 'r':
        options->rate = positive(name, text, 1e9);
        break;
    case 'z':
        options->zipf = positive(name, text, 1);
        break;
    case 'v':
        set_value_size(options, name, text);
        break;
    case 'u':
        if (options->setup_count == OPTIONS_SETUP_MAX)
            errx(2, "--setup can be given %d times at most", OPTIONS_SETUP_MAX);
        options->setup[options->setup_count++] = text;
        break;
    case 'q':
        options->sequential = true;
        break;
    case 'M':
        options->multi = true;
        break;
    case 't':
        options->tls = true;
        break;
    case 'C':
        options->controlled = true;
        break;
    default:
        exit(fputs(usage, stdout) < 0);
    }
}

struct options options_parse(int count, char **arguments)
{
    struct options options = {.connections = 50,
                              .pipeline = 32,
                              .requests = UINT64_MAX,
                              .keys = 1000000,
                              .members = 1,
                              .value_min = 32,
                              .value_max = 32,
                              .seed = 1,
                              .seconds = INFINITY};
    int found, index = 0;
    while ((found = getopt_long(count, arguments, "", known, &index)) != -1) {
        if (found == '?')
            errx(2, "see --help");
        set(&options, &known[index], optarg);
    }
    options.templates = arguments + optind;
    options.template_count = count - optind;
    if ((options.port == 0 && options.path == NULL) || options.template_count == 0)
        errx(2, "give --port or --socket, and at least one template; see --help");
    if (isinf(options.seconds) && options.requests == UINT64_MAX && !options.controlled)
        errx(2, "give --seconds or --requests, or the run would never end");
    return options;
}
