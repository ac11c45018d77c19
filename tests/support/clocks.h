/* The linker sends the library's readings of the clocks here, so that a test can move them and
 * leave the machine's own alone. */
#pragma once

#include <stdatomic.h>
#include <time.h>

extern _Atomic time_t wall_step;
extern _Atomic time_t suspended_seconds;
