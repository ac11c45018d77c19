/* What the library needs of a type beyond the public calls. Each text is canonical. */
#pragma once

#include "base/base.h"

/* The sizes of a type's values: `least`, and more in steps of `step` unless that is 0. */
struct sb_sizes {
    uint32_t least;
    uint32_t step;
};

struct sb_sizes sb_type_sizes(const snapbus_type *type);

/* -EMSGSIZE, with a message that starts with "has", if the size is none of them. */
int sb_sizes_check(struct sb_sizes sizes, size_t size);

enum sb_variation {
    SB_IS_FIXED,
    SB_HAS_TAIL, /* its one part that varies runs to the end of the value */
    SB_HAS_SPANS,
};

/* It reads no more than `size` bytes, whatever they are. */
enum sb_variation sb_type_variation(const char *text, size_t size);
bool sb_type_varies(const char *text);

/* Whether it ends in "...", and so is only for readers. */
bool sb_type_is_open(const char *text);
