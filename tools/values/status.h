/* A bus's counters, for programs. */
#pragma once

#include <stdio.h>

#include "support/buses.h"

/* Such as "0.3.0". The text lasts until the next call. */
const char *release_text(uint64_t release);

/* Without a newline. */
void print_status_json(FILE *out, const char *bus, const struct snapbus_status *status);

/* Prometheus text, from the last look at each bus. */
void print_status_metrics(FILE *out, const struct named_bus *buses, size_t count);

/* `name` lacks "snapbus_". One that has "_total" is a counter. */
void print_metric_heading(FILE *out, const char *name, const char *help);
