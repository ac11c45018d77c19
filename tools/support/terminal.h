/* Output for people: colour, columns and progress. */
#pragma once

#include "support/command.h"

enum colour { PLAIN, BOLD, DIM, RED, GREEN, YELLOW };

/* Only a terminal gets colour, and not with NO_COLOR. */
bool terminal_has_colour(void);
void terminal_colour(enum colour colour);

/* The width of standard output, or 0 if it is no terminal. */
int terminal_width(void);

/* An emptied stream to compose text in, and then that text. Valid until the next scratch(). */
FILE *scratch(void);
const char *scratch_text(void);

/* These three use the scratch stream. */
const char *escaped(const char *text);
const char *age_text(int64_t time_ns, int64_t now_ns);
const char *count_text(uint64_t count, const char *noun);

/* A wall-clock time in the local zone, such as "2026-12-27 14:05:09 +0100". */
struct date_text {
    char text[40];
};

struct date_text date_text(int64_t wall_ns);

/* The columns that escaped text takes. */
int text_width(const char *text);

/* Prints escaped text, cut to `width` columns with an ellipsis. Returns the columns taken. */
int print_cut(FILE *out, const char *text, int width);

/* The same, padded to that width, with the two blanks before the next column. */
void print_cell(FILE *out, const char *text, int width);

/* A line on a terminal's standard error, from a second into the work on. */
struct progress {
    int64_t next_ns;
    uint64_t total; /* bytes; 0 if unknown */
    bool enabled;
    bool shown;
};

void progress_begin(struct progress *progress, int fd);
void progress_show(struct progress *progress, uint64_t bytes, uint64_t commits);
void progress_end(struct progress *progress);
