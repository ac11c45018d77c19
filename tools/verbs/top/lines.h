/* Lines on the screen, for the table and for the pane: drawing one, and selecting one. */
#pragma once

/* A selected line, and the first that is in sight. Drawing brings both into range. */
struct cursor {
    long at;
    long first;
};

void cursor_clamp(struct cursor *cursor, long count, long height);

/* Draws what has been written to the scratch stream as one line. */
void draw_line(int y, unsigned attributes);
