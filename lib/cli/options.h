/* Command-line options. */
#pragma once

#include <getopt.h>

/* getopt_long(), but an abbreviation gives '?' too: a later option could make it ambiguous, and so
 * break a script. After '?' the word at fault is argv[optind - 1]. */
int sb_next_option(int argc, char **argv, const char *letters, const struct option *options);

/* Keeps the program's files from taking the place of a closed standard stream. Using that stream
 * still fails. */
void sb_fill_standard_streams(void);
