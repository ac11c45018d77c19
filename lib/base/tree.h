/* An ordered set of patterns: a crit-bit tree. A call costs what it finds, and the length of its
 * pattern. No call allocates. All zero is empty.
 *
 * One thread changes a tree. Others may search it meanwhile, because each change is one store and
 * leaves what it unlinks as it was. They must be done before that memory is used again.
 */
#pragma once

#include "base/names.h"

/* The address of a leaf, or that of a branch plus one. A leaf is the caller's struct sb_pattern. */
typedef _Atomic uintptr_t sb_link;

struct sb_branch {
    sb_link children[2];
    uint32_t bit; /* the first in which the patterns below it differ */
};

struct sb_tree {
    sb_link root;
    struct sb_branch *spare; /* the first leaf needs none */
};

/* The tree does not have the pattern yet. It keeps both pointers. */
void sb_tree_insert(struct sb_tree *tree, struct sb_pattern *leaf, struct sb_branch *branch);

/* Gives back one of the branches, which need not be the one that came with this leaf. */
struct sb_branch *sb_tree_remove(struct sb_tree *tree, const struct sb_pattern *leaf);

/* The leaf that equals the pattern, or NULL. */
struct sb_pattern *sb_tree_find(const struct sb_tree *tree, struct sb_pattern pattern);

/* Returns true to end the search. It does not change the tree. */
typedef bool sb_tree_visitor(void *context, struct sb_pattern *leaf);

/* Each returns the leaf at which the search was ended, or NULL. The first visits the leaves that
 * cover the pattern, the widest first. The second visits those that it covers, in order. Both visit
 * one that equals it. */
struct sb_pattern *sb_tree_visit_covering(const struct sb_tree *tree, struct sb_pattern pattern,
                                          sb_tree_visitor *visit, void *context);
struct sb_pattern *sb_tree_visit_covered(const struct sb_tree *tree, struct sb_pattern pattern,
                                         sb_tree_visitor *visit, void *context);

/* Gives the leaf that stands for this one in a copy of its tree, and the branch that it brings. */
typedef struct sb_pattern *sb_tree_twin(void *context, struct sb_pattern *leaf,
                                        struct sb_branch **branch);

/* Fills an empty tree. It compares no patterns, and so is far quicker than inserting them. */
void sb_tree_copy(struct sb_tree *to, const struct sb_tree *from, sb_tree_twin *twin,
                  void *context);
