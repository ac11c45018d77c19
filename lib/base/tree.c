#include "base/tree.h"

/* A pattern is read as symbols of ten bits. The highest is clear only at the end of a prefix, so a
 * prefix hangs directly beside the path to each pattern that it covers. */
enum { END_OF_PREFIX = 0, END_OF_KEY = 0x200, BYTE = 0x300 };

/* A bit's number is this times its symbol's position, plus its distance from the highest. */
enum { BITS_A_POSITION = 16 };

static unsigned symbol_at(const struct sb_pattern *pattern, uint32_t position)
{
    if (position < pattern->size)
        return BYTE | (uint8_t)pattern->text[position];
    return pattern->prefix ? END_OF_PREFIX : END_OF_KEY;
}

static bool side_of(const struct sb_pattern *pattern, uint32_t bit)
{
    return symbol_at(pattern, bit / BITS_A_POSITION) & END_OF_KEY >> bit % BITS_A_POSITION;
}

static uint32_t first_difference(const struct sb_pattern *a, const struct sb_pattern *b)
{
    uint32_t position = 0;
    while (symbol_at(a, position) == symbol_at(b, position))
        position++;
    uint32_t bit = position * BITS_A_POSITION;
    while (side_of(a, bit) == side_of(b, bit))
        bit++;
    return bit;
}

static char *follow(const sb_link *link)
{
    /* Acquire: pairs with the release store in point(). */
    uintptr_t node = sb_atomic_load(link, acquire);
    return (char *)node; /* NOLINT(performance-no-int-to-ptr): a link is an address. */
}

static void point(sb_link *link, const void *node)
{
    /* Release: pairs with the acquire load in follow(). */
    sb_atomic_store(link, (uintptr_t)node, release);
}

static bool is_branch(const char *node)
{
    return (uintptr_t)node & 1;
}

static struct sb_branch *branch_of(char *node)
{
    return (struct sb_branch *)(void *)(node - 1);
}

static struct sb_pattern *leaf_of(char *node)
{
    return (struct sb_pattern *)(void *)node;
}

static sb_link *link_towards(char *node, const struct sb_pattern *pattern)
{
    struct sb_branch *branch = branch_of(node);
    return &branch->children[side_of(pattern, branch->bit)];
}

/* The leaf below `node` that has the longest start in common with the pattern. */
static struct sb_pattern *closest_leaf(char *node, const struct sb_pattern *pattern)
{
    while (is_branch(node))
        node = follow(link_towards(node, pattern));
    return leaf_of(node);
}

void sb_tree_insert(struct sb_tree *tree, struct sb_pattern *leaf, struct sb_branch *branch)
{
    sb_link *link = &tree->root;
    char *node = follow(link);
    if (!node) {
        tree->spare = branch;
        point(link, leaf);
        return;
    }
    uint32_t bit = first_difference(leaf, closest_leaf(node, leaf));
    while (is_branch(node) && branch_of(node)->bit < bit) {
        link = link_towards(node, leaf);
        node = follow(link);
    }
    bool side = side_of(leaf, bit);
    branch->bit = bit;
    sb_atomic_store(&branch->children[side], (uintptr_t)leaf, relaxed);
    sb_atomic_store(&branch->children[!side], (uintptr_t)node, relaxed);
    point(link, (char *)branch + 1);
}

struct sb_branch *sb_tree_remove(struct sb_tree *tree, const struct sb_pattern *leaf)
{
    sb_link *link = &tree->root;
    char *node = follow(link);
    if (!is_branch(node)) {
        point(link, NULL);
        return tree->spare;
    }
    while (is_branch(follow(link_towards(node, leaf)))) {
        link = link_towards(node, leaf);
        node = follow(link);
    }
    struct sb_branch *parent = branch_of(node);
    point(link, follow(&parent->children[!side_of(leaf, parent->bit)]));
    return parent;
}

struct sb_pattern *sb_tree_find(const struct sb_tree *tree, struct sb_pattern pattern)
{
    struct sb_pattern *leaf = closest_leaf(follow(&tree->root), &pattern);
    return leaf && sb_pattern_compare(leaf, &pattern) == 0 ? leaf : NULL;
}

struct sb_pattern *sb_tree_visit_covering(const struct sb_tree *tree, struct sb_pattern pattern,
                                          sb_tree_visitor *visit, void *context)
{
    char *node = follow(&tree->root);
    for (; is_branch(node); node = follow(link_towards(node, &pattern))) {
        struct sb_branch *branch = branch_of(node);
        bool passes_a_prefix = branch->bit % BITS_A_POSITION == 0 && side_of(&pattern, branch->bit);
        if (!passes_a_prefix)
            continue;
        struct sb_pattern *prefix = leaf_of(follow(&branch->children[0]));
        if (!sb_pattern_covers(*prefix, pattern))
            return NULL;
        if (visit(context, prefix))
            return prefix;
    }
    struct sb_pattern *leaf = leaf_of(node);
    return leaf && sb_pattern_covers(*leaf, pattern) && visit(context, leaf) ? leaf : NULL;
}

static struct sb_pattern *visit_all(char *node, sb_tree_visitor *visit, void *context)
{
    for (; is_branch(node); node = follow(&branch_of(node)->children[1])) {
        struct sb_pattern *last = visit_all(follow(&branch_of(node)->children[0]), visit, context);
        if (last)
            return last;
    }
    return visit(context, leaf_of(node)) ? leaf_of(node) : NULL;
}

struct sb_pattern *sb_tree_visit_covered(const struct sb_tree *tree, struct sb_pattern pattern,
                                         sb_tree_visitor *visit, void *context)
{
    uint32_t end = pattern.prefix ? pattern.size * BITS_A_POSITION : UINT32_MAX;
    char *node = follow(&tree->root);
    while (is_branch(node) && branch_of(node)->bit < end)
        node = follow(link_towards(node, &pattern));
    if (!node || !sb_pattern_covers(pattern, *closest_leaf(node, &pattern)))
        return NULL;
    return visit_all(node, visit, context);
}

/* Returns the copy of a subtree, and gives the one branch of its leaves that it has not used. */
static uintptr_t copy_node(char *node, sb_tree_twin *twin, void *context, struct sb_branch **spare)
{
    if (!is_branch(node))
        return (uintptr_t)twin(context, leaf_of(node), spare);
    const struct sb_branch *old = branch_of(node);
    char *second = follow(&old->children[1]);
    __builtin_prefetch(second);
    struct sb_branch *branch;
    uintptr_t first_copy = copy_node(follow(&old->children[0]), twin, context, &branch);
    sb_atomic_store(&branch->children[0], first_copy, relaxed);
    sb_atomic_store(&branch->children[1], copy_node(second, twin, context, spare), relaxed);
    branch->bit = old->bit;
    return (uintptr_t)branch + 1;
}

void sb_tree_copy(struct sb_tree *to, const struct sb_tree *from, sb_tree_twin *twin, void *context)
{
    char *root = follow(&from->root);
    if (root)
        sb_atomic_store(&to->root, copy_node(root, twin, context, &to->spare), relaxed);
}
