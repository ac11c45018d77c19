#include "support/terminal.h"

#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <wchar.h>

#include "support/text.h"

bool terminal_has_colour(void)
{
    static int known = -1;
    if (known < 0) {
        const char *refusal = getenv("NO_COLOR");
        const char *name = getenv("TERM");
        known =
            isatty(STDOUT_FILENO) && !(refusal && *refusal) && !(name && strcmp(name, "dumb") == 0);
    }
    return known;
}

void terminal_colour(enum colour colour)
{
    static const int codes[] = {0, 1, 2, 31, 32, 33};
    if (terminal_has_colour())
        printf("\033[%dm", codes[colour]);
}

int terminal_width(void)
{
    struct winsize size;
    return ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 ? size.ws_col : 0;
}

static struct text pad;

FILE *scratch(void)
{
    if (!pad.out)
        text_begin(&pad);
    text_clear(&pad);
    return pad.out;
}

const char *scratch_text(void)
{
    fputc('\0', pad.out);
    text_flush(&pad);
    return pad.data;
}

const char *escaped(const char *text)
{
    sb_escape(scratch(), text, strlen(text));
    return scratch_text();
}

const char *age_text(int64_t time_ns, int64_t now_ns)
{
    int64_t age_ns = sb_time_subtract(now_ns, time_ns);
    fputs(time_ns ? sb_format_duration((double)SB_MAX(age_ns, 0)).text : "-", scratch());
    return scratch_text();
}

const char *count_text(uint64_t count, const char *noun)
{
    fprintf(scratch(), "%" PRIu64 " %s%s", count, noun, count == 1 ? "" : "s");
    return scratch_text();
}

struct date_text date_text(int64_t wall_ns)
{
    struct date_text date = {""};
    struct tm parts;
    if (localtime_r(&(time_t){(time_t)(wall_ns / SB_SECOND)}, &parts))
        strftime(date.text, sizeof date.text, "%F %T %z", &parts);
    return date;
}

/* Returns the columns of the longest start of `text` that fits, and gives its size. */
static int fit(const char *text, int most, size_t *size)
{
    int width = 0;
    for (*size = 0; text[*size];) {
        wchar_t character = (unsigned char)text[*size];
        int length = character < 0x80 ? 1 : mbtowc(&character, text + *size, MB_CUR_MAX);
        int columns = length > 1 ? wcwidth(character) : 1;
        if (abs(columns) > most - width)
            break;
        width += abs(columns);
        *size += (size_t)SB_MAX(length, 1);
    }
    return width;
}

int text_width(const char *text)
{
    return fit(text, INT32_MAX, &(size_t){0});
}

int print_cut(FILE *out, const char *text, int width)
{
    size_t size;
    int taken = fit(text, width, &size);
    bool cut = text[size] && width > 0;
    if (cut)
        taken = fit(text, width - 1, &size) + 1;
    fwrite(text, 1, size, out);
    if (cut)
        fputs("…", out);
    return taken;
}

void print_cell(FILE *out, const char *text, int width)
{
    fprintf(out, "%*s", width - print_cut(out, text, width) + 2, "");
}

void progress_begin(struct progress *progress, int fd)
{
    struct stat file;
    bool is_file = fstat(fd, &file) == 0 && S_ISREG(file.st_mode);
    *progress = (struct progress){.next_ns = sb_now_ns() + SB_SECOND,
                                  .total = is_file ? (uint64_t)file.st_size : 0,
                                  .enabled = isatty(STDERR_FILENO) && !isatty(fd)};
}

void progress_show(struct progress *progress, uint64_t bytes, uint64_t commits)
{
    if (!progress->enabled || sb_now_ns() < progress->next_ns)
        return;
    progress->next_ns = sb_now_ns() + SB_SECOND / 5;
    progress->shown = true;
    fprintf(stderr, "\r\033[K%s, %s", count_text(commits, "commit"),
            sb_format_size((double)bytes).text);
    if (progress->total)
        fprintf(stderr, ", %.0f%%", 100.0 * (double)bytes / (double)progress->total);
}

void progress_end(struct progress *progress)
{
    if (progress->shown)
        fputs("\r\033[K", stderr);
    progress->shown = false;
}
