/* The daemon's bus: opening it, taking it over and publishing it again. */
#pragma once

#include "state/saver.h"
#include "system/config.h"

struct bus {
    struct config *config;
    snapbus_writer *writer;
    struct claims claims;
    struct saver saver;
};

/* `bus` and `config` must stay in place. The process is not pinned yet. */
int bus_init(struct bus *bus, struct config *config);

/* Takes over the region, or makes one and restores it from the state file. */
int bus_open(struct bus *bus);

bool bus_files_are_in_place(const struct bus *bus);

/* For a bus whose files were removed. No producer is connected. */
int bus_publish_again(struct bus *bus);
