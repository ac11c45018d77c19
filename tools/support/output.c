#include "support/output.h"

#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/base.h"

int output_close(void)
{
    bool has_failed = ferror(stdout);
    has_failed |= fclose(stdout) != 0;
    if (has_failed && errno != EPIPE)
        return sb_fail_errno("cannot write the output");
    return 0;
}

int output_make_private(void)
{
    struct stat about;
    if (fstat(STDOUT_FILENO, &about) < 0)
        return sb_fail_errno("cannot write the output");
    if (!S_ISREG(about.st_mode) || !(about.st_mode & 077))
        return 0;
    if (fchmod(STDOUT_FILENO, about.st_mode & 0700) < 0)
        return sb_fail_errno("cannot keep other users from reading the file of standard output");
    return 0;
}
