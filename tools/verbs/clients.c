#include "values/clients.h"
#include "support/bus.h"
#include "verbs/verbs.h"

static int run(const struct command *command)
{
    command_exclude(command, "json", "prometheus");
    struct clients clients;
    int r = clients_ask(&clients, bus_name(command), 10 * SB_SECOND);
    if (r == 0 && flag_text(command, "json"))
        print_clients_json(stdout, &clients);
    else if (r == 0 && flag_text(command, "prometheus"))
        print_clients_metrics(stdout, &clients, 1);
    else if (r == 0)
        print_clients_table(&clients);
    sb_buffer_free(&clients.rows);
    return bus_advise(command, r);
}

const struct verb clients_verb = {
    .name = "clients",
    .operands = "",
    .summary = "List the producers, watches and feeds, and how far behind each is",
    .details =
        "A producer's patterns are its claims. A feed's figures count all the commits of the\n"
        "bus. The bus's user and root see every client, and other users see their own.",
    .examples = "  snapbus clients\n"
                "  snapbus clients --json | jq 'select(.lost > 0)'",
    .run = run,
    .flags = {{"json", NULL, "an object of JSON for each client"},
              {"prometheus", NULL, "Prometheus text"}},
};
