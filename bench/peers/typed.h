/* The loops of snapbus.c for a value of 64 bytes, as each typed language's adapter has them. An
 * adapter ends the process if a call fails. A feed's poll sets `mended` to the generation at which
 * a state or a gap has ended, if one has. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define TYPED_ADAPTER(language)                                                                    \
    void language##_open_sender(const char *bus);                                                  \
    void language##_open_receiver(const char *bus);                                                \
    void language##_write_many(uint64_t *value, uint64_t count);                                   \
    void language##_open_feed(const char *bus);                                                    \
    bool language##_poll_feed(uint64_t *value, uint64_t *mended); /* true: it has an update */     \
    bool language##_read_many(uint64_t count, uint64_t number)    /* false: a value was wrong */

TYPED_ADAPTER(cpp);
TYPED_ADAPTER(rust);
