/* Numeric values and fields, with their ages, as Prometheus text. */
#pragma once

#include "values/listing.h"

#define SERIES_MAX_DEFAULT 10000

/* It prints each key whole or not at all, in the listing's order, and counts those left out. */
void print_value_metrics(FILE *out, const char *names, bool has_prefixes,
                         const struct listing *listing, uint64_t series_max);

/* For a label's value, without its quotation marks. Returns false if it has escaped a character. */
bool print_label_text(FILE *out, const char *text);
