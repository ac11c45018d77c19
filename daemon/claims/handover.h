/* Passing the claims from one daemon to the next: by the log, and by the state file. */
#pragma once

#include "claims/claims.h"

/* Appends a record for each claim and each fenced holder. */
int handover_export(const struct claims *claims, struct sb_buffer *out);

/* Gives new `claims` those of the log, and those among `saved` records, whose holders still live.
 */
int handover_import(struct claims *claims, const struct sb_buffer *saved);
