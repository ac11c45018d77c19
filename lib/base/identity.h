/* A client's user and name. The bytes after a name are zero, so equal identities have equal bytes.
 */
#pragma once

#include "base/base.h"

/* The calling process's. A `name` of NULL means that of the program.
 * -EINVAL: the name is too long, or is not UTF-8. */
int sb_identity_init(struct snapbus_identity *identity, const char *name);

/* For a name from another process or a file. It keeps the start that is valid. */
struct snapbus_identity sb_identity_of(uint32_t user, const char *name, size_t size);

/* NULL is the same as NULL only. */
static inline bool sb_identity_equals(const struct snapbus_identity *a,
                                      const struct snapbus_identity *b)
{
    if (!a || !b)
        return a == b;
    return memcmp(a, b, sizeof *a) == 0;
}
