/* The command line of lapse-load. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define OPTIONS_SETUP_MAX 8

struct options {
    uint64_t port;
    const char *path; /* of a Unix socket, in place of the port */
    uint64_t connections;
    uint64_t subscribers;
    uint64_t pipeline;
    uint64_t requests;
    uint64_t keys;
    uint64_t members;
    uint64_t value_min;
    uint64_t value_max;
    uint64_t seed;
    uint64_t slots_below; /* 0 for all */
    double seconds;
    double rate;
    double zipf;
    bool sequential;
    bool multi;
    bool tls;
    bool controlled;
    const char *setup[OPTIONS_SETUP_MAX];
    int setup_count;
    char **templates;
    int template_count;
};

/* Ends the process with a message on bad input. */
struct options options_parse(int count, char **arguments);
