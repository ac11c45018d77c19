/* One frame of a producer: committed, refused or dropped. */
#pragma once

#include "producer.h"

/* A refusal is the producer's business, and returns 0. A failure means garbage. */
int apply_frame(struct producers *all, struct producer *producer, struct sb_records records);
