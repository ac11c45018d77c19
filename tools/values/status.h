/* A bus's counters, for programs. */
#pragma once

#include <stdio.h>

#include "base/base.h"

/* Without a newline. */
void print_status_json(FILE *out, const char *bus, const struct snapbus_status *status);

/* Prometheus text. `status` is NULL if there is no bus. */
void print_status_metrics(FILE *out, const char *bus, const struct snapbus_status *status);
