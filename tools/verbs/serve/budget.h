/* The one bound on the memory that clients can make the server hold. */
#pragma once

#include "base/base.h"

/* Changes one holder's share, which `held` keeps and which starts at 0. Giving back never fails.
 * -ENOBUFS: there is no room, and the share stays as it was. */
int budget_claim(uint64_t *held, uint64_t wanted);
