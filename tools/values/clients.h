/* The clients of buses, for people and for programs. */
#pragma once

#include <stdio.h>

#include "support/rows.h"

struct clients {
    const char *bus;
    struct sb_buffer rows; /* of struct sb_client_row, in the order in which they connected */
};

/* Free the rows after a failure too. */
int clients_ask(struct clients *clients, const char *bus, int64_t timeout_ns);

void print_clients_table(const struct clients *clients);

/* An object a line. */
void print_clients_json(FILE *out, const struct clients *clients);

/* Prometheus text, for `count` buses. */
void print_clients_metrics(FILE *out, const struct clients *each_bus, size_t count);
