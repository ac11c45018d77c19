#include "control/clients.h"

void sb_client_row_add(struct sb_client_row *row, struct sb_pattern pattern)
{
    char *end = row->patterns;
    while (*end)
        end += strlen(end) + 1;
    row->pattern_count++;
    if ((size_t)(end - row->patterns) + pattern.size + 3 > sizeof row->patterns)
        return;
    memcpy(end, pattern.text, pattern.size);
    if (pattern.prefix)
        end[pattern.size] = '*';
}

static int add_row(const struct sb_service *service, const struct sb_client *client,
                   struct sb_buffer *rows)
{
    struct sb_client_row row = {.number = client->number, .pid = client->pid};
    service->describe(service->context, client, &row);
    return sb_buffer_append(rows, &row, sizeof row);
}

int sb_clients_list(const struct sb_server *server, const struct sb_client *asking,
                    struct sb_buffer *rows)
{
    bool sees_all = asking->uid == 0 || asking->uid == server->region->owner;
    for (const struct sb_client *each = server->clients; each; each = each->next) {
        if (!(each->watch || each->producer) || !(sees_all || each->uid == asking->uid))
            continue;
        int r = add_row(each->watch ? &server->watches : &server->producers, each, rows);
        if (r < 0)
            return r;
    }
    return 0;
}
