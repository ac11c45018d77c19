/* Passwords and tokens that come from a file. */
#pragma once

#include <stdio.h>

#define SECRET_MAX 4095

/* Gives the whole first line, or fails. No message shows the secret. */
int secret_read(FILE *file, const char *path, char secret[SECRET_MAX + 1]);
