#include <stdlib.h>

#include "support/bus.h"
#include "support/rows.h"
#include "support/terminal.h"
#include "values/print.h"
#include "verbs/verbs.h"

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

static void print_rows(struct sb_claim_row *rows, size_t count, bool json)
{
    for (size_t i = 0; i < count; i++)
        rows[i].pattern[sizeof rows[i].pattern - 1] = '\0';
    if (count)
        qsort(rows, count, sizeof *rows, compare);
    if (!json)
        printf("%-7s %8s %9s %9s %9s  %-9s  PATTERN\n", "STATE", "PID", "SINCE", "LEASE", "LEFT",
               "KEYS");
    for (size_t i = 0; i < count; i++)
        (json ? print_as_json : print_as_text)(&rows[i]);
}

static int run(const struct command *command)
{
    struct sb_buffer rows = {0};
    int r = rows_ask_claims(bus_name(command), 10 * SB_SECOND, &rows);
    if (r == 0)
        print_rows(SB_ARRAY(struct sb_claim_row, &rows), SB_LENGTH(struct sb_claim_row, &rows),
                   flag_text(command, "json"));
    sb_buffer_free(&rows);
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
