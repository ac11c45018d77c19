/* The daemon's bus: opening it, taking it over, resizing it and publishing it again. */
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

/* Whether the settings ask for other measures, and the keys seem to fit. If they
 * do not, it logs that, and the settings go back to what the bus has. */
bool bus_wants_resize(struct bus *bus);

bool bus_files_are_in_place(const struct bus *bus);

/* No producer is connected during these two. The second is for a bus whose files were removed. */
int bus_resize(struct bus *bus);
int bus_publish_again(struct bus *bus);
