#include "support/text.h"

#include <stdlib.h>
#include <string.h>

#include "support/command.h"

enum { FIRST_CAPACITY = 256 };

static bool make_room(struct text *text, size_t more)
{
    if (more <= text->capacity - text->size)
        return true;
    size_t capacity = SB_MAX(2 * text->capacity, text->size + more);
    char *data = realloc(text->data, capacity);
    if (!data)
        return false;
    text->data = data;
    text->capacity = capacity;
    return true;
}

/* It must not end the program itself, since exit() flushes this stream again. */
static ssize_t append(void *context, const char *bytes, size_t size)
{
    struct text *text = context;
    if (!make_room(text, size)) {
        text->is_cut = true;
        return 0;
    }
    memcpy(text->data + text->size, bytes, size);
    text->size += size;
    return (ssize_t)size;
}

void text_begin(struct text *text)
{
    *text = (struct text){.data = must(malloc(FIRST_CAPACITY)), .capacity = FIRST_CAPACITY};
    text->out = must(fopencookie(text, "w", (cookie_io_functions_t){.write = append}));
}

void text_flush(struct text *text)
{
    bool is_whole = fflush(text->out) == 0 && !text->is_cut;
    must(is_whole ? text->data : NULL);
}

void text_clear(struct text *text)
{
    text_flush(text);
    text->size = 0;
}

void text_end(struct text *text)
{
    text_flush(text);
    fclose(text->out);
    text->out = NULL;
}
