/* The importer's end of the broadcast, for an exporter of release 0.1. It applies only frames that
 * continue the mirror's state, or replace it. All zero is a new one. */
#pragma once

#include "verbs/bridge/mirror.h"
#include "verbs/bridge/wire.h"

struct chain {
    struct wire_head applied; /* holds while `has_state` */
    bool has_state;
    struct wire_head joining; /* holds while `is_joining` */
    bool is_joining;
    struct sb_buffer records;
};

/* Takes a heartbeat or a part of a frame. A gap clears `has_state`. */
int chain_take(struct chain *chain, struct mirror *mirror, const struct wire_head *head,
               const uint8_t *chunk, size_t size);
void chain_deinit(struct chain *chain);
