/* Standard output. */
#pragma once

/* Closes it, and fails if anything was lost. A reader that has left a pipe wanted no more, and so
 * that is no failure. `errno` must still be that of a write that has failed. */
int output_close(void);

/* If it is an ordinary file, this takes every permission from the group and from others. */
int output_make_private(void);
