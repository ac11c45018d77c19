/* One frame of a producer: committed, refused or dropped. */
#pragma once

#include "producer.h"

struct frame {
    struct sb_records records;
    int64_t time_ns; /* of its commit by the producer; 0 for now */
    int64_t now_ns;  /* a bus time after the frame was sent, which no put's time may exceed */

    /* Set if it ran into a claim of this producer, which has hung up. It has had no outcome, and
     * must be applied again once that one is gone. */
    struct producer *departed;
};

/* A refusal is the producer's business, and returns 0. A failure means garbage. */
int apply_frame(struct producers *all, struct producer *producer, struct frame *frame);
