/* The answer to SB_CLIENTS. */
#pragma once

#include "base/names.h"
#include "control/server.h"

/* The bus's owner and root are told of every client, and any other user of their own. */
int sb_clients_list(const struct sb_server *server, const struct sb_client *asking,
                    struct sb_buffer *rows);

/* Counts the pattern, and lists it if it fits. */
void sb_client_row_add(struct sb_client_row *row, struct sb_pattern pattern);
