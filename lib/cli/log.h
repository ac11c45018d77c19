/* Messages of the programs. */
#pragma once

#include "base/base.h"

/* One escaped line on standard error, after the program's name. */
SB_PRINTF(1, 2) void sb_log(const char *format, ...);
