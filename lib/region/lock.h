/* One writer: the lock that makes it so, and the word that shows readers that it lives.
 *
 * The lock is a classic record lock on a file that only the owner can open. No reader can take it,
 * and no forked child inherits it.
 */
#pragma once

#include "region/region.h"

struct sb_lock {
    int fd;
    dev_t device;
    ino_t inode;
    struct sb_lock *next;
};

/* -EBUSY names the holder. `lock` must stay in place until it is released. */
int sb_lock_take(struct sb_lock *lock, const struct sb_paths *paths);
void sb_lock_release(struct sb_lock *lock);

/* Makes the header's liveness word a robust futex of the calling thread, which the kernel marks
 * however that thread ends. It stands in for the C library's list, so the thread must use no robust
 * mutexes until it calls sb_liveness_end(). Where the kernel refuses, the header says so. */
struct sb_liveness {
    struct sb_robust_list {
        struct robust_list_head head;
        struct robust_list node;
    } lists[2]; /* the kernel has one of them, so that one system call makes any change */
    unsigned changes;
    struct robust_list_head *previous;
    sb_atomic32 *word;
};

void sb_liveness_begin(struct sb_liveness *liveness, struct sb_region *region);
void sb_liveness_end(struct sb_liveness *liveness);

/* For a bus that goes to another region. Between the two calls, both regions show that the writer
 * lives, and the kernel would mark both. The second is given the region that the writer leaves. */
void sb_liveness_extend(struct sb_liveness *liveness, struct sb_region *region);
void sb_liveness_leave(struct sb_liveness *liveness, struct sb_region *left,
                       struct sb_region *kept);
