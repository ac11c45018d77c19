/* A growing run of bytes, which also serves as an array. All zero is empty. */
#pragma once

#include "base/base.h"

struct sb_buffer {
    uint8_t *data;
    size_t size;
    size_t capacity;
};

/* Makes room for `more` bytes behind the end. */
int sb_buffer_reserve(struct sb_buffer *buffer, size_t more);
int sb_buffer_append(struct sb_buffer *buffer, const void *data, size_t size);
void sb_buffer_free(struct sb_buffer *buffer);

/* Gives back the memory behind the end of a buffer that is not empty, if it can. */
void sb_buffer_trim(struct sb_buffer *buffer);

/* Removes the first `size` bytes, and gives memory back once a very large content is gone. */
void sb_buffer_consume(struct sb_buffer *buffer, size_t size);

/* Adds `size` undefined bytes and returns them, or NULL with the message set. */
static inline void *sb_buffer_extend(struct sb_buffer *buffer, size_t size)
{
    if (SB_UNLIKELY(size >= buffer->capacity - buffer->size) && sb_buffer_reserve(buffer, size) < 0)
        return NULL;
    buffer->size += size;
    return buffer->data + buffer->size - size;
}

#define SB_ARRAY(type, buffer) ((type *)(void *)(buffer)->data)
#define SB_LENGTH(type, buffer) ((buffer)->size / sizeof(type))
