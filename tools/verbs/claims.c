#include <stdlib.h>
#include <unistd.h>

#include "control/client.h"
#include "reader/reader.h"
#include "support/bus.h"
#include "support/terminal.h"
#include "values/print.h"
#include "verbs/verbs.h"

static int ask(const snapbus_reader *reader, int *fd)
{
    int socket = sb_connect(&reader->paths, &reader->region);
    if (socket == -ECONNREFUSED || socket == -ENOENT)
        return sb_fail(ENOTCONN, "no daemon serves bus '%s'", reader->paths.name);
    if (socket < 0)
        return socket;
    int r = sb_request(socket, &reader->region, &(struct sb_packet){.message.kind = SB_CLAIMS});
    if (r == 0)
        r = sb_await_reply(socket, 0, 10 * SB_SECOND, fd, 1);
    sb_hang_up(&socket);
    return r;
}

/* By pattern: its holder, and then its standbys in their order. */
static int compare(const void *left, const void *right)
{
    const struct sb_claim_row *a = left;
    const struct sb_claim_row *b = right;
    int order = strcmp(a->pattern, b->pattern);
    if (!order)
        order = (int)(a->flags & SNAPBUS_WAIT) - (int)(b->flags & SNAPBUS_WAIT);
    return order ? order : (a->age_ns < b->age_ns) - (a->age_ns > b->age_ns);
}

static const char *state_of(const struct sb_claim_row *row)
{
    if (row->flags & SNAPBUS_WAIT)
        return "standby";
    return row->is_away ? "away" : "holder";
}

static void print_as_json(const struct sb_claim_row *row)
{
    fputs("{\"pattern\":", stdout);
    print_string(stdout, row->pattern, strlen(row->pattern));
    printf(",\"state\":\"%s\",\"pid\":%d,\"age_ns\":%" PRId64 ",\"ephemeral\":%s", state_of(row),
           row->pid, row->age_ns, row->flags & SNAPBUS_EPHEMERAL ? "true" : "false");
    if (row->lease_ns)
        printf(",\"lease_ns\":%" PRId64, row->lease_ns);
    if (row->left_ns)
        printf(",\"left_ns\":%" PRId64, row->left_ns);
    puts("}");
}

static void print_time(int64_t time_ns)
{
    printf(" %9s", time_ns ? sb_format_duration((double)time_ns).text : "-");
}

static void print_as_text(const struct sb_claim_row *row)
{
    printf("%-7s %8d", state_of(row), row->pid);
    print_time(row->age_ns);
    print_time(row->lease_ns);
    print_time(row->left_ns);
    printf("  %-9s  %s\n", row->flags & SNAPBUS_EPHEMERAL ? "ephemeral" : "kept",
           escaped(row->pattern));
}

static int print_rows(int fd, size_t count, bool json)
{
    struct sb_claim_row *rows = must(calloc(count + 1, sizeof *rows));
    bool is_whole = pread(fd, rows, count * sizeof *rows, 0) == (ssize_t)(count * sizeof *rows);
    for (size_t i = 0; i < count; i++)
        rows[i].pattern[sizeof rows[i].pattern - 1] = '\0';
    qsort(rows, count, sizeof *rows, compare);
    if (is_whole && !json)
        printf("%-7s %8s %9s %9s %9s  %-9s  PATTERN\n", "STATE", "PID", "SINCE", "LEASE", "LEFT",
               "KEYS");
    for (size_t i = 0; is_whole && i < count; i++)
        (json ? print_as_json : print_as_text)(&rows[i]);
    free(rows);
    return is_whole ? 0 : sb_fail(EPROTO, "the daemon's list is cut short");
}

static int run(const struct command *command)
{
    snapbus_reader *reader;
    int fd = -1;
    int r = snapbus_reader_open(bus_name(command), NULL, &reader);
    if (r == 0)
        r = ask(reader, &fd);
    if (r >= 0)
        r = print_rows(fd, (size_t)r, flag_text(command, "json"));
    sb_close(&fd);
    snapbus_reader_close(reader);
    return bus_advise(command, r);
}

const struct verb claims_verb = {
    .name = "claims",
    .operands = "",
    .summary = "List the claims, with their holders, leases and standbys",
    .details = "It needs the right to write. A holder that is away has not connected since the "
               "daemon started.",
    .examples = "  snapbus claims\n"
                "  snapbus claims --json | jq 'select(.state == \"standby\").pid'",
    .run = run,
    .flags = {{"json", NULL, "an object of JSON for each holder's claim, and each standby"}},
};
