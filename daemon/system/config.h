/* The daemon's settings: defaults, then the file, then the flags. */
#pragma once

#include <limits.h>
#include <stdio.h>

#include "system/rules.h"

enum io { IO_AUTO, IO_URING, IO_EPOLL };

struct config {
    char bus[PATH_MAX];
    char state[PATH_MAX];
    uint64_t size;
    uint64_t max_slots;
    uint64_t log_size;
    uint64_t mode;
    uint64_t group;
    uint64_t writers_group;
    uint64_t io;
    uint64_t cpu;
    uint64_t max_clients;
    uint64_t max_clients_per_user;
    int64_t save_interval_ns;
    int64_t spin_ns;
    struct rules rules;
};

/* Ends the program after --help, --version and wrong usage. */
int config_load(struct config *config, int argc, char **argv);

/* Reads the file again. Takes the settings that can change, and logs each other change. After a
 * failure nothing has changed. */
int config_reload(struct config *config, int argc, char **argv);
