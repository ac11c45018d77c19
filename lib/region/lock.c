#include "region/lock.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

/* A process can take its own record lock twice, and loses it by closing any descriptor of the
 * file. So it keeps a list of what it holds, and looks there before it opens one. */
static struct sb_lock *held;

/* Guards `held`. No other lock is taken under it, but for the record lock, without waiting. */
static pthread_mutex_t held_mutex = PTHREAD_MUTEX_INITIALIZER;

static void lock_list(void)
{
    pthread_mutex_lock(&held_mutex);
}

static void unlock_list(void)
{
    pthread_mutex_unlock(&held_mutex);
}

static void unlock_list_in_child(void)
{
    /* Closed now, because closing one later would drop a lock that the child took itself. */
    for (; held; held = held->next)
        sb_close(&held->fd);
    unlock_list();
}

static void install(void)
{
    pthread_atfork(lock_list, unlock_list, unlock_list_in_child);
}

static bool is_held(const struct stat *file)
{
    for (const struct sb_lock *lock = held; lock; lock = lock->next)
        if (lock->device == file->st_dev && lock->inode == file->st_ino)
            return true;
    return false;
}

static int fail_busy(const struct sb_paths *paths, pid_t holder)
{
    if (holder <= 0)
        return sb_fail(EBUSY, "bus '%s' already has a writer, in another PID namespace",
                       paths->name);
    return sb_fail(EBUSY, "bus '%s' already has a writer: pid %d", paths->name, holder);
}

/* -EAGAIN: the file or its holder changed meanwhile. */
static int try_lock(struct sb_lock *lock, const struct sb_paths *paths)
{
    struct stat file;
    int r = 0;
    if (lstat(paths->lock, &file) == 0)
        r = is_held(&file) ? fail_busy(paths, getpid()) : sb_path_check_owner(paths->lock, &file);
    if (r < 0)
        return r;
    lock->fd = sb_open(paths->lock, O_RDWR | O_CREAT | O_NOFOLLOW | O_NONBLOCK, 0600);
    if (lock->fd < 0 && errno == ENOENT)
        return sb_fail(ENOENT, "the directory of buses, %s, does not exist", paths->directory);
    if (lock->fd < 0 || fstat(lock->fd, &file) < 0)
        return sb_fail_errno("cannot open %s", paths->lock);
    r = sb_path_check_owner(paths->lock, &file);
    if (r < 0)
        return r;
    fchmod(lock->fd, 0600);

    struct flock range = {.l_type = F_WRLCK};
    if (fcntl(lock->fd, F_SETLK, &range) < 0) {
        if ((errno != EAGAIN && errno != EACCES) || fcntl(lock->fd, F_GETLK, &range) < 0)
            return sb_fail_errno("cannot lock %s", paths->lock);
        if (range.l_type != F_UNLCK)
            return fail_busy(paths, range.l_pid);
    } else {
        lock->device = file.st_dev;
        lock->inode = file.st_ino;
        if (lstat(paths->lock, &file) == 0 && file.st_ino == lock->inode)
            return 0;
    }
    return sb_fail(EAGAIN, "%s keeps changing", paths->lock);
}

int sb_lock_take(struct sb_lock *lock, const struct sb_paths *paths)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, install);
    *lock = (struct sb_lock){.fd = -1};

    lock_list();
    int r = -EAGAIN;
    for (int tries = 0; r == -EAGAIN && tries < 100; tries++) {
        r = try_lock(lock, paths);
        if (r < 0)
            sb_close(&lock->fd);
    }
    if (r == 0) {
        lock->next = held;
        held = lock;
    }
    unlock_list();
    return r;
}

void sb_lock_release(struct sb_lock *lock)
{
    lock_list();
    for (struct sb_lock **place = &held; *place; place = &(*place)->next) {
        if (*place == lock) {
            *place = lock->next;
            sb_close(&lock->fd);
            break;
        }
    }
    unlock_list();
}

/* Has the kernel mark the word at this thread's death, and `other` too unless that is NULL. All
 * entries of a list are at one distance from their words. The pending entry need not exist. */
static bool guard(struct sb_liveness *liveness, sb_atomic32 *other)
{
    struct sb_robust_list *list = &liveness->lists[liveness->changes++ % 2];
    uintptr_t offset = (uintptr_t)liveness->word - (uintptr_t)&list->node;
    uintptr_t pending = other ? (uintptr_t)other - offset : 0;
    list->node.next = &list->head.list;
    list->head = (struct robust_list_head){
        .list.next = &list->node,
        .futex_offset = (long)offset,
        /* NOLINTNEXTLINE(performance-no-int-to-ptr): only the kernel computes with it. */
        .list_op_pending = (struct robust_list *)pending,
    };
    return syscall(SYS_set_robust_list, &list->head, sizeof list->head) == 0;
}

static void show_life(sb_atomic32 *word, uint32_t thread)
{
    /* Release: pairs with the acquire load in sb_region_writer(). */
    sb_atomic_store(word, thread, release);
}

void sb_liveness_begin(struct sb_liveness *liveness, struct sb_region *region)
{
    size_t size;
    liveness->word = &region->header->liveness;
    liveness->previous = NULL;
    syscall(SYS_get_robust_list, 0, &liveness->previous, &size);
    if (!guard(liveness, NULL))
        sb_copy_counter(&region->header->unmarked_epoch, &region->header->epoch);
    show_life(liveness->word, (uint32_t)gettid());
}

void sb_liveness_end(struct sb_liveness *liveness)
{
    show_life(liveness->word, 0);
    syscall(SYS_set_robust_list, liveness->previous, sizeof(struct robust_list_head));
}

void sb_liveness_extend(struct sb_liveness *liveness, struct sb_region *region)
{
    guard(liveness, &region->header->liveness);
    show_life(&region->header->liveness, (uint32_t)gettid());
}

void sb_liveness_leave(struct sb_liveness *liveness, struct sb_region *left, struct sb_region *kept)
{
    show_life(&left->header->liveness, 0);
    liveness->word = &kept->header->liveness;
    guard(liveness, NULL);
}
