#include "support/check.h"

#include <stdarg.h>

void (*failure_hook)(const char *message);

void fail(const char *file, int line, const char *format, ...)
{
    char message[1024];
    int size = snprintf(message, sizeof message, "%s:%d: ", file, line);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message + size, sizeof message - (size_t)size, format, arguments);
    va_end(arguments);
    if (failure_hook)
        failure_hook(message);
    fprintf(stderr, "%s\n", message);
    _exit(1);
}

void check_equal(const char *file, int line, const char *what, int64_t a, int64_t b)
{
    if (a != b)
        fail(file, line, "%s: %" PRId64 " is not %" PRId64 " (%s)", what, a, b, snapbus_error());
}

void check_text(const char *file, int line, const char *a, const char *b)
{
    if (strcmp(a, b) != 0)
        fail(file, line, "'%s' is not '%s'", a, b);
}

int check_result(const char *file, int line, const char *call, int result)
{
    if (result < 0)
        fail(file, line, "%s gave %d: %s (errno: %m)", call, result, snapbus_error());
    return result;
}

void check_failure(const char *file, int line, const char *call, int result, int error,
                   const char *words)
{
    if (result != -error || !strstr(snapbus_error(), words))
        fail(file, line, "%s gave %d, '%s'; expected %d, '%s'", call, result, snapbus_error(),
             -error, words);
}

const char *text(const char *format, ...)
{
    static _Thread_local char texts[8][512];
    static _Thread_local unsigned next;
    char *result = texts[next++ % SB_COUNT(texts)];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(result, sizeof *texts, format, arguments);
    va_end(arguments);
    return result;
}
