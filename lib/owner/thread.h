/* Starting a thread of ours in a process that may be real-time. */
#pragma once

#include <pthread.h>
#include <stdint.h>

#define SB_ANY_CPU UINT64_MAX

/* The thread has all signals blocked. */
int sb_thread_start(pthread_t *thread, void *(*run)(void *), void *context);

/* For that thread: takes its name and the ordinary policy, and moves to its processor. With
 * SB_ANY_CPU it only leaves the one that its creator is pinned to. Sets no message. */
int sb_thread_settle(uint64_t cpu);
