#include "support/secret.h"

#include "base/base.h"

int secret_read(FILE *file, const char *path, char secret[SECRET_MAX + 1])
{
    size_t size = 0;
    for (int byte = fgetc(file); byte != EOF && byte != '\r' && byte != '\n'; byte = fgetc(file)) {
        if (!byte)
            return sb_fail(EINVAL, "the first line of %s has a zero byte", path);
        if (size == SECRET_MAX)
            return sb_fail(EINVAL, "the first line of %s is over %d bytes long", path, SECRET_MAX);
        secret[size++] = (char)byte;
    }
    secret[size] = '\0';
    if (ferror(file))
        return sb_fail_errno("cannot read %s", path);
    if (!size)
        return sb_fail(EINVAL, "the first line of %s is empty", path);
    return 0;
}
