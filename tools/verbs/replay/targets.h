/* The buses that a replay writes to: one, or with --to-buses those that were recorded. */
#pragma once

#include "stream/playback.h"
#include "support/command.h"
#include "support/stager.h"

struct target {
    char name[SNAPBUS_NAME_MAX + 1];
    struct stager stager;
    snapbus_slot *clock; /* or NULL */
    bool has_frame;      /* something is staged */
};

struct targets {
    const struct command *command;
    struct target all[BUSES_MAX];
    size_t count;
    bool has_prefixes; /* each key starts with the name of its bus */
    bool copies_ttl;
};

/* Connects to each bus that is known by now. Close the targets after a failure too. */
int targets_open(struct targets *targets, const struct command *command,
                 const struct sb_playback *playback, const struct sb_filter *chosen);
void targets_close(struct targets *targets);

/* Gives the bus of a recorded key, and moves `key` past that bus's name. */
int targets_find(struct targets *targets, const char **key, struct target **target);
