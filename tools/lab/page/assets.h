/* The files of web/, built into the program. */
#pragma once

struct asset {
    const char *type;
    const char *contents; /* NULL if there is no such file */
};

struct asset asset_at(const char *path);
