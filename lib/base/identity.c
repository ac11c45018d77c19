#include "base/identity.h"

#include <unistd.h>

#include "base/names.h"

struct snapbus_identity sb_identity_of(uint32_t user, const char *name, size_t size)
{
    struct snapbus_identity identity = {.user = user};
    size = strnlen(name, SB_MIN(size, (size_t)SNAPBUS_WRITER_NAME_MAX));
    while (!sb_utf8_valid(name, size))
        size--;
    memcpy(identity.name, name, size);
    return identity;
}

int sb_identity_init(struct snapbus_identity *identity, const char *name)
{
    *identity = sb_identity_of(geteuid(), name ? name : program_invocation_short_name, SIZE_MAX);
    if (name && strcmp(name, identity->name) != 0)
        return sb_fail(EINVAL, "a client's name is UTF-8 of up to %d bytes",
                       SNAPBUS_WRITER_NAME_MAX);
    return 0;
}
