/* The socket's service for producers: who may connect, the ring that it brings, and its end. */
#pragma once

#include "producer.h"

/* Makes the writer's socket take producers. `all` must stay in place. */
void connections_init(struct producers *all, snapbus_writer *writer, struct claims *claims,
                      uint64_t writers_group);

/* Commits what is queued, and disconnects every producer. */
void connections_stop(struct producers *all);
