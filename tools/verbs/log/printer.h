/* A feed's events on standard output: a line of text for each, or a frame of JSON for each commit.
 */
#pragma once

#include "support/buses.h"
#include "support/text.h"

/* It must not move between its init and its deinit. */
struct log_printer {
    bool is_json;
    int64_t wall_offset_ns; /* the caller keeps this up to date */

    /* The frame that is being printed. */
    const struct named_bus *bus;
    bool is_open;
    bool is_whole;
    size_t slot_count;
    size_t gap_count;
    struct text gaps;
};

void log_printer_init(struct log_printer *printer, bool is_json);
void log_printer_take(struct log_printer *printer, const struct named_bus *bus,
                      const struct snapbus_event *event);

/* Ends the open frame, if there is one. */
void log_printer_deinit(struct log_printer *printer);
