#include "base/fork.h"

#include <pthread.h>

unsigned sb_fork_depth;

static void enter_child(void)
{
    sb_fork_depth++;
}

static void install(void)
{
    pthread_atfork(NULL, NULL, enter_child);
}

unsigned sb_fork_mark(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, install);
    return sb_fork_depth;
}
