/* For programs that read a key without knowing its type. */
#pragma once

#include "reader/reader.h"

/* Gives the key's type, and the version with which it took that type. Fails as a read does. */
int sb_key_type(snapbus_key *key, char type[SNAPBUS_TYPE_MAX + 1], uint64_t *first);

/* That version, for the value that was just read. While it stays the same, so does the type. */
uint64_t sb_key_first(const snapbus_key *key);
