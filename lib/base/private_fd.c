#include "base/private_fd.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/buffer.h"

/* A byte for each descriptor number: 1 if it is private. */
static struct sb_buffer is_private;

/* Guards `is_private`. No other lock is taken under it. */
static pthread_mutex_t private_mutex = PTHREAD_MUTEX_INITIALIZER;

static void lock(void)
{
    pthread_mutex_lock(&private_mutex);
}

static void unlock(void)
{
    pthread_mutex_unlock(&private_mutex);
}

/* The number stays in use, because the child may still close the handle that has it. */
static void replace(int fd)
{
    close(fd);
    int idle = eventfd(0, EFD_CLOEXEC);
    if (idle >= 0 && idle != fd) {
        dup3(idle, fd, O_CLOEXEC);
        close(idle);
    }
}

static void unlock_in_child(void)
{
    int saved = errno;
    for (size_t fd = 0; fd < is_private.size; fd++)
        if (is_private.data[fd])
            replace((int)fd);
    is_private.size = 0;
    errno = saved;
    unlock();
}

static void install(void)
{
    pthread_atfork(lock, unlock, unlock_in_child);
}

void sb_private_fd_begin(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, install);
    lock();
}

static bool add(size_t fd)
{
    while (is_private.size <= fd)
        if (sb_buffer_append(&is_private, "", 1) < 0)
            return false;
    is_private.data[fd] = 1;
    return true;
}

int sb_private_fd_end(int fd)
{
    fd = sb_fd_raise(fd);
    if (fd >= 0 && !add((size_t)fd)) {
        sb_close(&fd);
        errno = ENOMEM;
    }
    unlock();
    return fd;
}

void sb_private_fd_close(int *fd)
{
    if (*fd < 0)
        return;
    lock();
    if ((size_t)*fd < is_private.size)
        is_private.data[*fd] = 0;
    sb_close(fd);
    unlock();
}
