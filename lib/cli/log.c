#include "cli/log.h"

#include <stdarg.h>
#include <string.h>

#include "cli/escape.h"

void (*sb_log_sink)(const char *line, size_t size);

void sb_log(const char *format, ...)
{
    char text[2048];
    char line[4 * sizeof text + 256] = "";
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    /* The line is built in memory, so that it takes one write. */
    FILE *out = fmemopen(line, sizeof line, "w");
    sb_escape(out ? out : stderr, text, strlen(text));
    if (out)
        fclose(out);
    char whole[SB_LOG_LINE_MAX];
    snprintf(whole, sizeof whole, "%.64s: %s\n", program_invocation_short_name, line);
    if (sb_log_sink)
        sb_log_sink(whole, strlen(whole));
    else
        fputs(whole, stderr);
}
