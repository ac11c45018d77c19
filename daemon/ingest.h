/* Taking frames from one producer's ring. */
#pragma once

#include "producer.h"

/* A turn ends after the frame that takes it past this. */
#define TURN_NS (250 * SB_MICROSECOND)

/* Gives the producer one turn, and returns whether it had work. A failure means garbage. */
int ingest_turn(struct producers *all, struct producer *producer);

/* Whether it has sent anything that is not done. */
static inline bool ingest_has_work(const struct producer *producer)
{
    return producer->has_frames ||
           sb_atomic_load(&producer->ring->head, relaxed) != producer->taken;
}

/* Gives back the memory of an idle producer. */
void ingest_trim(struct producer *producer);

/* Tells the producer that the ring is closed, and commits what is in it. */
void ingest_close_ring(struct producers *all, struct producer *producer);

/* With an error, it logs snapbus_error() and commits nothing more from this producer. */
void ingest_disconnect(struct producers *all, struct producer *producer, int error);
