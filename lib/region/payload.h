/* The copy of a value into or out of a cell: the one deliberate data race.
 *
 * A reader can copy while the writer overwrites. C11 leaves that undefined, and a copy by 8-byte
 * relaxed atomics would be formally clean, but several times slower for large values. It is sound
 * in practice because the copy only moves bytes: nothing depends on them until the stamp has been
 * checked again, and the fences on both sides are also compiler barriers.
 */
#pragma once

#include <string.h>

#include "base/base.h"

#define SB_SHORT_SIZE 128

/* From this size on memcpy() may use non-temporal stores. */
#define SB_STREAMING_SIZE 16384

/* Orders non-temporal stores, which a C fence does not on x86. */
static inline void sb_streaming_fence(void)
{
#if defined(__x86_64__) || defined(__i386__)
    __asm__ volatile("sfence" ::: "memory");
#endif
}

/* Both ends of a run of `part` to 2 * `part` bytes. With a constant `part` this makes no call. */
SB_INLINE void sb_copy_ends(char *to, const char *from, size_t size, size_t part)
{
    memcpy(to, from, part);
    memcpy(to + size - part, from + size - part, part);
}

/* For up to SB_SHORT_SIZE bytes. */
SB_INLINE void sb_payload_copy_short(void *to, const void *from, size_t size)
{
    if (SB_UNLIKELY(size > 64))
        sb_copy_ends(to, from, size, 64);
    else if (SB_LIKELY(size >= 32))
        sb_copy_ends(to, from, size, 32);
    else if (size >= 16)
        sb_copy_ends(to, from, size, 16);
    else if (size >= 8)
        sb_copy_ends(to, from, size, 8);
    else if (size >= 4)
        sb_copy_ends(to, from, size, 4);
    else if (size >= 2)
        sb_copy_ends(to, from, size, 2);
    else if (size)
        memcpy(to, from, 1);
}

SB_INLINE void sb_payload_copy(void *to, const void *from, size_t size)
{
    if (SB_LIKELY(size <= SB_SHORT_SIZE))
        sb_payload_copy_short(to, from, size);
    else
        memcpy(to, from, size);
}

SB_INLINE void sb_payload_write(void *to, const void *from, size_t size)
{
    if (SB_LIKELY(size < SB_STREAMING_SIZE)) {
        sb_payload_copy(to, from, size);
        return;
    }
    sb_streaming_fence();
    memcpy(to, from, size);
    sb_streaming_fence();
}
