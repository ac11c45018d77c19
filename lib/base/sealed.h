/* Shared memory that no holder can shrink under another. */
#pragma once

#include "base/base.h"

/* Creates and maps it, and returns its descriptor. */
int sb_sealed_memory(const char *name, size_t size, void **address);
