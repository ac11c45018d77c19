/* Single keys from the terminal, for a verb that runs in its foreground. */
#pragma once

#include "base/base.h"

/* Returns whether there is such a terminal. Until keyboard_end(), keys then come without Enter and
 * are not shown, except while the process is suspended. */
bool keyboard_begin(void);
void keyboard_end(void);

/* For a process that has been continued. */
void keyboard_resume(void);

/* Waits until a time, a signal or a key, and returns that key or else 0. */
int keyboard_wait(int64_t until_ns);
