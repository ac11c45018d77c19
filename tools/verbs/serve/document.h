/* The parts of a JSON value, by paths such as a.b[2] or a["b.c"]. It works on the text, so that
 * numbers keep their digits. The text is valid, and has no blanks between its tokens. */
#pragma once

#include "base/buffer.h"

struct node {
    const char *start;
    const char *end;
};

/* A member of an object, or an element of an array. All zero is the place before the first. */
struct child {
    struct node node;
    struct node name; /* with its quotation marks; empty for an element */
    size_t index;
};

bool node_has_children(struct node node);

/* Moves to the next child, or returns false. */
bool node_next(struct node parent, struct child *child);

/* Appends the step that leads to the child. */
void path_add_child(struct sb_buffer *path, const struct child *child);

bool node_find(struct node root, const char *path, struct node *found);
