/* Taking frames from the producers' rings, each in its turn, and sleeping when there are none. */
#pragma once

#include "producer.h"

/* Gives each ring one bounded turn. Returns whether any had work. */
bool ingest_turn(struct producers *all);

/* Asks the producers to knock. Returns false if there is work already. */
bool ingest_fall_asleep(struct producers *all);
void ingest_wake_up(struct producers *all);

/* Gives back the memory of idle producers. */
void ingest_trim(struct producers *all);

/* Tells the producer that the ring is closed, and commits what is in it. */
void ingest_close_ring(struct producers *all, struct producer *producer);

/* With an error, it logs snapbus_error() and commits nothing more from this producer. */
void ingest_disconnect(struct producers *all, struct producer *producer, int error);
