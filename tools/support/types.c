#include "support/types.h"

#include <stdlib.h>

#include "base/table.h"
#include "support/command.h"

enum { KEPT_MAX = 1024 };

struct known {
    struct sb_named named;
    snapbus_type *type;
    char description[];
};

static struct sb_table kept;

static void free_known(void *named)
{
    snapbus_type_close(((struct known *)named)->type);
    free(named);
}

const snapbus_type *type_find(const char *description)
{
    size_t size = strnlen(description, SNAPBUS_TYPE_MAX + 1);
    struct known *known = (struct known *)sb_table_find(&kept, description, size);
    if (known)
        return known->type;
    if (kept.count == KEPT_MAX)
        sb_table_clear(&kept, free_known);
    known = must(calloc(1, sizeof *known + size));
    memcpy(known->description, description, size);
    if (snapbus_type_open(description, &known->type) == 0 &&
        sb_table_insert(&kept, &known->named, known->description, size) == 0)
        return known->type;
    free_known(known);
    return NULL;
}

const snapbus_type *type_of_item(const struct snapbus_item *item)
{
    const snapbus_type *type = type_find(item->type);
    if (type && snapbus_type_check(type, item->value, item->info.size) == 0)
        return type;
    sb_error_format(0, "not valid for its type: %s", snapbus_error());
    return NULL;
}

int item_open(const struct snapbus_item *item, struct snapbus_part *whole)
{
    const snapbus_type *type = type_of_item(item);
    if (!type)
        return sb_fail(EBADMSG, "version %" PRIu64 " of '%s' is %s", item->info.version, item->key,
                       snapbus_error());
    return snapbus_part_open(type, item->value, item->info.size, whole);
}
