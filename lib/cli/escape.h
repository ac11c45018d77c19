/* Keeping other people's text from steering a terminal. */
#pragma once

#include <stdio.h>

#include "base/base.h"

/* The code point of a character of `length` bytes that moves the cursor, starts a control sequence
 * or reorders text; or -1 for any other. */
int sb_control_character(const char *text, size_t length);

/* Writes text with those characters, and bytes that are not UTF-8, as escapes. */
void sb_escape(FILE *out, const char *text, size_t size);
