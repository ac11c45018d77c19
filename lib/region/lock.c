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

void sb_liveness_begin(struct sb_liveness *liveness, struct sb_region *region)
{
    size_t size;
    liveness->word = &region->header->liveness;
    liveness->node.next = &liveness->head.list;
    liveness->head = (struct robust_list_head){
        .list.next = &liveness->node,
        .futex_offset = (long)((uintptr_t)liveness->word - (uintptr_t)&liveness->node),
    };
    liveness->previous = NULL;
    syscall(SYS_get_robust_list, 0, &liveness->previous, &size);
    if (syscall(SYS_set_robust_list, &liveness->head, sizeof liveness->head) < 0)
        sb_atomic_store(&region->header->unmarked_epoch,
                        sb_atomic_load(&region->header->epoch, relaxed), relaxed);
    /* Release: pairs with the acquire load in sb_region_writer(). */
    sb_atomic_store(liveness->word, (uint32_t)gettid(), release);
}

void sb_liveness_end(struct sb_liveness *liveness)
{
    /* Release: pairs with the acquire load in sb_region_writer(). */
    sb_atomic_store(liveness->word, 0, release);
    syscall(SYS_set_robust_list, liveness->previous, sizeof liveness->head);
}
