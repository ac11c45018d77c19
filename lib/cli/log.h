/* Messages of the programs. */
#pragma once

#include "base/base.h"

/* One escaped line on standard error, after the program's name. */
SB_PRINTF(1, 2) void sb_log(const char *format, ...);

#define SB_LOG_LINE_MAX 9000

/* If it is set, it gets each line in place of standard error. */
extern void (*sb_log_sink)(const char *line, size_t size);
