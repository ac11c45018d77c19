/* Producers as the loop sees them: admission, their rings in turn, sleep, and their end. */
#pragma once

#include "producer.h"

/* Makes the writer's socket take producers. `all` must stay in place. */
void ingest_init(struct producers *all, snapbus_writer *writer, uint64_t writers_group);

/* Gives each ring one bounded turn. Returns whether any had work. */
bool ingest_turn(struct producers *all);

/* Asks the producers to knock. Returns false if there is work already. */
bool ingest_fall_asleep(struct producers *all);
void ingest_wake_up(struct producers *all);

/* Answers those who wait for a generation up to this one to be on disk. `error` is 0 or an errno
 * value. Sets `wants_save` if others still wait. */
void ingest_report_save(struct producers *all, uint64_t generation, int error);

/* Gives back the memory of idle producers. */
void ingest_trim(struct producers *all);

/* Commits what is queued, and disconnects every producer. */
void ingest_stop(struct producers *all);
