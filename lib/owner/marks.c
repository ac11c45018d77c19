#include "owner/marks.h"

struct marking {
    struct sb_store *store;
    struct sb_marker marker;
};

static void mark_entry(const struct marking *marking, uint32_t entry)
{
    struct sb_store *store = marking->store;
    struct sb_marker marker = marking->marker;
    if (!store->keys[entry].block)
        return;
    bool is_ephemeral =
        marker.is_ephemeral && marker.is_ephemeral(marker.context, store->details[entry].name);
    sb_store_mark(store, &store->keys[entry], is_ephemeral);
}

static bool mark_leaf(void *context, struct sb_pattern *leaf)
{
    const struct marking *marking = context;
    mark_entry(marking, (uint32_t)((struct sb_key_details *)leaf - marking->store->details));
    return false;
}

void sb_store_mark_covered(struct sb_store *store, struct sb_pattern pattern,
                           struct sb_marker marker)
{
    struct marking marking = {store, marker};
    if (pattern.size) {
        sb_tree_visit_covered(&store->names, pattern, mark_leaf, &marking);
        return;
    }
    /* In the tree's order each key would be a cache miss. */
    for (uint32_t entry = 0; entry < sb_region_entry_count(&store->region); entry++)
        mark_entry(&marking, entry);
}

void sb_store_mark_new(struct sb_store *store, struct sb_marker marker)
{
    struct marking marking = {store, marker};
    for (uint32_t i = 0; i < store->staged_count; i++)
        if (store->keys[store->staged[i]].mode & SB_FRESH)
            mark_entry(&marking, store->staged[i]);
}
