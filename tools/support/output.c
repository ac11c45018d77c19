#include "support/output.h"

#include <stdio.h>

#include "base/base.h"

int output_close(void)
{
    bool has_failed = ferror(stdout);
    has_failed |= fclose(stdout) != 0;
    if (has_failed && errno != EPIPE)
        return sb_fail_errno("cannot write the output");
    return 0;
}
