/* Taking frames from one producer's ring. */
#pragma once

#include "producers/producer.h"

/* A turn ends after the frame that takes it past this. */
#define TURN_NS (250 * SB_MICROSECOND)

/* Gives the producer one turn, and returns whether it had work. A failure means garbage. */
int ingest_turn(struct producers *all, struct producer *producer);

/* Gives back the memory of an idle producer. */
void ingest_trim(struct intake *intake);
