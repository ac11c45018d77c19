/* The answer to SB_CLAIMS: who holds and who waits for which claim. */
#pragma once

#include "producer.h"

int roster_send(const struct producers *all, const struct sb_client *client,
                const struct sb_packet *request);
