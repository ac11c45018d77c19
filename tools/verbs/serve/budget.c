#include "verbs/serve/budget.h"

#define ALL_BYTES (UINT64_C(512) << 20)

/* Large shares leave this much, so that a few stalled dumps lock nobody else out. */
#define RESERVED_BYTES (UINT64_C(64) << 20)
#define SMALL_BYTES (UINT64_C(4) << 20)

static uint64_t total;

int budget_claim(uint64_t *held, uint64_t wanted)
{
    uint64_t most = wanted > SMALL_BYTES ? ALL_BYTES - RESERVED_BYTES : ALL_BYTES;
    uint64_t after = total - *held + wanted;
    if (wanted > *held && after > most)
        return sb_fail(ENOBUFS, "the server is at its limit of 512 MiB for its clients");
    total = after;
    *held = wanted;
    return 0;
}
