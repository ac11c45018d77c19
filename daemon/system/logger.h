/* A thread that writes the daemon's log, so that the loop never waits for whoever reads it. A line
 * that finds the queue full is dropped and counted. Only the loop's thread logs. */
#pragma once

#include <stdint.h>

/* The signals are blocked already. */
int logger_start(void);

/* Returns how many lines were dropped since the last call. Once it can, it says so in the log. */
uint64_t logger_take_drops(void);

/* Waits a short time at most, until the lines so far are written. */
void logger_flush(void);
