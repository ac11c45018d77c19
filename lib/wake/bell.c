#include "wake/bell.h"

#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>

#include "base/sealed.h"

int sb_bell_init(struct sb_bell *bell, bool pollable, int fds[2])
{
    void *page = NULL;
    *bell = (struct sb_bell){.eventfd = -1};
    fds[0] = sb_sealed_memory("snapbus bell", SB_BELL_SIZE, &page);
    if (fds[0] < 0)
        return fds[0];
    bell->word = page;
    if (!pollable)
        return 1;

    /* Edge-triggered, so that nobody has to read the eventfd. Its count cannot fill up by ones. */
    struct epoll_event event = {.events = EPOLLIN | EPOLLET};
    bell->eventfd = sb_fd_raise(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
    fds[1] = bell->eventfd < 0 ? -1 : sb_fd_raise(epoll_create1(EPOLL_CLOEXEC));
    if (fds[1] >= 0 && epoll_ctl(fds[1], EPOLL_CTL_ADD, bell->eventfd, &event) == 0)
        return 2;
    int r = sb_fail_errno("cannot make a descriptor for a watch");
    sb_close(&fds[0]);
    sb_close(&fds[1]);
    sb_bell_deinit(bell);
    return r;
}

void sb_bell_deinit(struct sb_bell *bell)
{
    if (bell->word)
        munmap((void *)bell->word, SB_BELL_SIZE);
    bell->word = NULL;
    sb_close(&bell->eventfd);
}

void sb_bell_give_notice(const struct sb_bell *bell)
{
    /* Release: pairs with the exchange in take_notice(), which then sees the commit.
     * Not in the weak-memory check: sb_commit_fence() comes before it too. */
    sb_atomic_store(&bell->word[SB_BELL_NOTICE], 1, release);
}

bool sb_bell_wake(const struct sb_bell *bell, struct sb_ringing ringing)
{
    uint32_t state = sb_atomic_load(bell->word, relaxed);
    if (state != SB_BELL_FUTEX && state != SB_BELL_EVENTFD)
        return false;
    sb_atomic_store(sb_bell_note(bell->word, SB_BELL_GENERATION), ringing.generation, relaxed);
    sb_atomic_store(sb_bell_note(bell->word, SB_BELL_POSITION), ringing.position, relaxed);
    /* Release: pairs with the acquire load of the bell in sb_watch_quiet_place(), which then sees
     * both notes. If this fails the watch is awake, and looks again before it next sleeps. */
    if (!atomic_compare_exchange_strong_explicit(bell->word, &state, SB_BELL_IDLE,
                                                 memory_order_release, memory_order_relaxed))
        return false;
    if (state == SB_BELL_FUTEX)
        sb_futex_wake(bell->word);
    else if (bell->eventfd >= 0)
        eventfd_write(bell->eventfd, 1);
    return true;
}
