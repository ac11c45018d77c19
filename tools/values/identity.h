/* Writers and clients, by name and user. */
#pragma once

#include <stdio.h>

#include "base/identity.h"

/* This machine's name for a user, or else the number. Valid until the next call. */
const char *user_name(uint32_t user);

/* Escaped, as in "pricer (alice)"; or "-" for NULL. Valid until the next call. */
const char *identity_text(const struct snapbus_identity *identity);

/* As the fields of an object of JSON. */
void print_identity_fields(FILE *out, const struct snapbus_identity *identity);
