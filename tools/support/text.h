/* Text that is composed in memory. It stands in for open_memstream(), which in glibc drops what it
 * has no memory for and reports no error. These calls end the program instead. */
#pragma once

#include <stdio.h>

#include "base/base.h"

/* It must not move until it has ended. */
struct text {
    FILE *out;
    char *data; /* from malloc() */
    size_t size;
    size_t capacity;
    bool is_cut;
};

void text_begin(struct text *text);

/* Brings `data` and `size` up to date, and leaves the stream open. */
void text_flush(struct text *text);

/* Empties the text, and keeps its memory. */
void text_clear(struct text *text);

/* Then `data` is the caller's, to free. */
void text_end(struct text *text);
