/* A list from which a node can be removed in constant time. The list is a pointer to its first
 * node. A node has the members `next` and `place`: the address of the pointer that leads to it. */
#pragma once

#define SB_LIST_PUSH(list, node)                                                                   \
    do {                                                                                           \
        (node)->next = *(list);                                                                    \
        (node)->place = (list);                                                                    \
        if ((node)->next)                                                                          \
            (node)->next->place = &(node)->next;                                                   \
        *(list) = (node);                                                                          \
    } while (0)

#define SB_LIST_REMOVE(node)                                                                       \
    do {                                                                                           \
        *(node)->place = (node)->next;                                                             \
        if ((node)->next)                                                                          \
            (node)->next->place = (node)->place;                                                   \
    } while (0)
