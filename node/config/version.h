/* The Redis whose commands and replies lapse has. Clients choose commands by this version. */
#pragma once

#define REDIS_VERSION "8.8.0"
#define REDIS_VERSION_NUMBER 0x080800
