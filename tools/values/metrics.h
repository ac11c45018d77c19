/* Numeric values and fields, with their ages, as Prometheus text. */
#pragma once

#include "support/buses.h"
#include "values/listing.h"

#define SERIES_MAX_DEFAULT 10000

/* It prints each key whole or not at all, in the listing's order, and counts those left out.
 * The numbers of an item without a value are read in place from `buses`, which is NULL for a file.
 */
void print_value_metrics(FILE *out, const char *names, const struct buses *buses,
                         const struct listing *listing, uint64_t series_max);

/* How many numbers a value of this type shows. */
uint64_t metrics_count_series(const char *type);

/* For a label's value, without its quotation marks. Returns false if it has escaped a character. */
bool print_label_text(FILE *out, const char *text);
