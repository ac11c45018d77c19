/* One plotted field: it turns the versions of its key into samples, and marks where some are lost.
 *
 * The page keeps each series' place, and sends it with every question. So the same version may be
 * offered again from any source, and a new connection or server goes on where the last one was. */
#pragma once

#include "verbs/serve/reply.h"

struct series_place {
    uint64_t bus_id;
    uint64_t generation; /* of the last change that the page has */
    uint64_t version;    /* of its value; 0 if the key had none then */
    bool is_broken;      /* something may be lost since */
    bool is_missing;     /* the key is gone, and the log has not said when */
};

/* What a run of samples has in common. */
struct form {
    const char *kind;
    uint64_t first_version; /* for an enum, whose names come from the type */
    int64_t max_age_ns;
    bool is_untimed;
};

struct series {
    const char *key; /* on its bus */
    const char *field;
    size_t index;
    size_t bus;
    struct series_place place;
    const char *refusal;
    bool is_current; /* the page has every change up to now */

    struct form form; /* of its last sample in this reply */
    size_t form_number;
};

/* Samples go to the reply's bytes, and forms to a list in its JSON. */
struct sampler {
    struct reply *reply;
    int64_t wall_offset_ns;
    size_t forms;
    size_t samples;
};

/* An empty text is the place before everything. */
void series_read_place(struct series *series, const char *text);
void series_print_place(FILE *out, const struct series *series);

/* Call it before the first change from a bus. */
void series_enter_bus(struct series *series, uint64_t bus_id);

/* Each passes over a change that is not after the place. */
void series_put(struct series *series, struct sampler *sampler, const struct snapbus_item *item,
                bool is_retyped);
void series_delete(struct series *series, struct sampler *sampler,
                   const struct snapbus_event *event);

/* For the end of the log. */
void series_catch_up(struct series *series, struct sampler *sampler);
