/* Command-line options. */
#pragma once

#include <getopt.h>

/* getopt_long(), but an abbreviation gives '?' too: a later option could make it ambiguous, and so
 * break a script. After '?' the word at fault is argv[optind - 1]. */
int sb_next_option(int argc, char **argv, const char *letters, const struct option *options);
