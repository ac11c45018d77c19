/* Converting a region of format 1. The bus keeps its id, values, versions and history. */
#pragma once

#include "owner/replace.h"

/* The caller holds the lock, and sets the fields of `replacement` up to its measures. */
int sb_region_migrate(struct sb_replacement *replacement);
