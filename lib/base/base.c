#include "base/base.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { ROOM_FOR_CAUSE = 64 };

static _Thread_local const char *message;
static _Thread_local char formatted[SB_MESSAGE_MAX];

const char *snapbus_error(void)
{
    return message ? message : "no error";
}

const char *snapbus_version(void)
{
    return SNAPBUS_VERSION;
}

uint64_t sb_release_number(void)
{
    char *rest;
    uint64_t major = strtoull(SNAPBUS_VERSION, &rest, 10);
    uint64_t minor = strtoull(rest + 1, &rest, 10);
    return major * 1000000 + minor * 1000 + strtoull(rest + 1, NULL, 10);
}

void sb_error_constant(const char *text)
{
    message = text;
}

void sb_error_format(int error, const char *format, ...)
{
    int saved = errno;
    char text[SB_MESSAGE_MAX];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);

    if (error) {
        size_t length = strnlen(text, sizeof text - ROOM_FOR_CAUSE);
        errno = error;
        snprintf(text + length, sizeof text - length, ": %m");
    }
    message = memcpy(formatted, text, sizeof text);
    errno = saved;
}

int sb_options_copy(void *to, size_t size, const void *from)
{
    memset(to, 0, size);
    if (!from)
        return 0;
    uint32_t given = *(const uint32_t *)from;
    if (given < 2 * sizeof(uint32_t) || given > 4096)
        return sb_fail(EINVAL, "struct_size is %u: set it to the size of the struct", given);
    for (size_t i = size; i < given; i++)
        if (((const char *)from)[i])
            return sb_fail(E2BIG, "an option is newer than libsnapbus %s", SNAPBUS_VERSION);
    memcpy(to, from, SB_MIN(size, given));
    return 0;
}

int sb_flags_check(uint32_t flags, uint32_t known)
{
    if (flags & ~known)
        return sb_fail(EINVAL, "this call does not take the flags 0x%x", flags & ~known);
    return 0;
}
