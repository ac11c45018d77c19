#include "support/history.h"

#include <stdlib.h>

#include "support/command.h"

struct version *history_add(struct sb_buffer *versions, const struct snapbus_item *item,
                            size_t room)
{
    struct version *copy = must(malloc(sizeof *copy + room));
    *copy = (struct version){*item, 0};
    copy->item.skipped = 0;
    *(void **)must(sb_buffer_extend(versions, sizeof(void *))) = copy;
    return copy;
}

uint64_t history_read(snapbus_reader *reader, const struct snapbus_item *item, uint64_t most,
                      struct sb_buffer *versions)
{
    snapbus_key *key;
    history_add(versions, item, 0);
    if (!most || snapbus_key_open(reader, item->key, item->type, &key) < 0)
        return 0;
    uint64_t count = 0;
    for (most = SB_MIN(most, item->info.version - item->info.first_version); count < most;
         count++) {
        uint64_t version = item->info.version - count - 1;
        struct snapbus_info info;
        int r = snapbus_read_version(key, version, NULL, 0, &info);
        if (r < 0 && r != -EMSGSIZE)
            break;
        struct version *older = history_add(versions, item, info.size);
        older->item.value = older + 1;
        if (snapbus_read_version(key, version, older + 1, info.size, &older->item.info) < 0) {
            versions->size -= sizeof(void *);
            free(older);
            break;
        }
    }
    snapbus_key_close(key);
    return count;
}

void history_free(struct sb_buffer *versions)
{
    for (size_t i = 0; i < history_count(versions); i++)
        free(history_at(versions, i));
    sb_buffer_free(versions);
}
