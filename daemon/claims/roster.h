/* The answer to SB_CLAIMS: who holds and who waits for which claim. */
#pragma once

#include "claims/claims.h"

int roster_send(const struct claims *claims, const struct sb_client *client,
                const struct sb_packet *request);
