/* The daemon's process: its limits, signals, log and processor. */
#pragma once

#include "system/config.h"

/* Returns a descriptor from which SIGHUP, SIGINT and SIGTERM can be read. */
int process_prepare(const struct config *config);
