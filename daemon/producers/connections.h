/* The socket's service for producers: who may connect, the ring that it brings, and its end. */
#pragma once

#include "producers/producer.h"

/* Makes the writer's socket take producers, and deletes the keys that have expired. `all` must stay
 * in place. */
int connections_init(struct producers *all, struct claims *claims, uint64_t writers_group,
                     const struct rules *rules);

/* Disconnects the producers that are finished, and frees some of what producers that are gone have
 * left. Returns whether it did either. */
bool connections_tidy(struct producers *all);

/* Commits what is queued, and disconnects every producer. */
void connections_stop(struct producers *all);

/* For when the bus has gone to another region. The daemon cannot go on after a failure. */
int connections_follow_move(struct producers *all);
