/* What the numbers of a stream of frames stand for: an array of pointers, NULL for a closed one. */
#pragma once

#include "codec/frame.h"

/* Makes room for a number that a record declares or closes. -EBADMSG if it is out of turn. */
static inline int sb_numbered_add(struct sb_buffer *array, uint32_t id)
{
    size_t count = SB_LENGTH(void *, array);
    if (id > count)
        return sb_fail(EBADMSG, "a frame declares the number %u out of turn", id);
    if (id < count)
        return 0;
    return sb_buffer_append(array, &(void *){NULL}, sizeof(void *));
}

/* Returns NULL, with the message set, for a number that is not declared. */
static inline void *sb_numbered_get(const struct sb_buffer *array, uint32_t id)
{
    if (SB_LIKELY(id < SB_LENGTH(void *, array) && SB_ARRAY(void *, array)[id]))
        return SB_ARRAY(void *, array)[id];
    sb_error_format(0, "a frame uses the number %u, which it has not declared", id);
    return NULL;
}
