#include "base/buffer.h"

#include <stdlib.h>
#include <string.h>

enum { KEEP_BYTES = 64 << 20 };

int sb_buffer_reserve(struct sb_buffer *buffer, size_t more)
{
    if (buffer->data && more <= buffer->capacity - buffer->size)
        return 0;
    if (more > SIZE_MAX / 2 - buffer->size)
        return sb_fail_memory();
    size_t capacity = SB_MAX(buffer->size + more, buffer->capacity + buffer->capacity / 2 + 64);
    uint8_t *data = realloc(buffer->data, capacity);
    if (!data)
        return sb_fail_memory();
    buffer->data = data;
    buffer->capacity = capacity;
    return 0;
}

int sb_buffer_append(struct sb_buffer *buffer, const void *data, size_t size)
{
    void *end = sb_buffer_extend(buffer, size);
    if (!end)
        return -ENOMEM;
    if (size)
        memcpy(end, data, size);
    return 0;
}

void sb_buffer_trim(struct sb_buffer *buffer)
{
    uint8_t *data = realloc(buffer->data, buffer->size);
    if (!data)
        return;
    buffer->data = data;
    buffer->capacity = buffer->size;
}

void sb_buffer_consume(struct sb_buffer *buffer, size_t size)
{
    buffer->size -= size;
    if (buffer->size && size)
        memmove(buffer->data, buffer->data + size, buffer->size);
    else if (!buffer->size && buffer->capacity > KEEP_BYTES)
        sb_buffer_free(buffer);
}

void sb_buffer_free(struct sb_buffer *buffer)
{
    free(buffer->data);
    *buffer = (struct sb_buffer){0};
}
