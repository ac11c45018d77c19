/* Which producer alone may write which keys. */
#pragma once

#include "producer.h"

/* -EPERM if another producer, not being_replaced, has claimed any key that matches. */
int claims_permit(const struct producers *all, const struct producer *producer,
                  struct sb_pattern pattern);

/* Makes a claim that is not yet in force. With SNAPBUS_TAKE_OVER its rivals are being_replaced, and
 * otherwise they make it fail with -EBUSY. */
int claims_prepare(struct producers *all, struct producer *producer, const char *pattern,
                   uint32_t flags, struct claim **claim);

/* Puts the claim in force and fences the being_replaced, or else undoes claims_prepare(). */
void claims_settle(struct producers *all, struct claim *claim, bool granted);

void claims_release(struct producers *all, const struct producer *producer);
void claims_fence(struct producers *all, struct producer *producer);
