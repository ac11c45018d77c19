/* Included before each source file of the library and the daemon. It sends their atomics, copies
 * and waits to the model, so that those sources are checked as they are. */
#pragma once

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

#include "model.h"

/* Each use of a memory order is listed in a section, so that the check can weaken one at a time. */
#define WEAK_SITE(order)                                                                           \
    ({                                                                                             \
        static const struct weak_site site_                                                        \
            __attribute__((section("weak_sites"), used, aligned(8))) = {__FILE__, __LINE__,        \
                                                                        order};                    \
        &site_;                                                                                    \
    })

/* The type of an atomic's value. */
#define WEAK_VALUE(object) __typeof__((void)0, *(object))

#undef atomic_load_explicit
#undef atomic_store_explicit
#undef atomic_thread_fence
#undef atomic_exchange_explicit
#undef atomic_compare_exchange_strong_explicit

#define atomic_load_explicit(object, order)                                                        \
    ((WEAK_VALUE(object))weak_load(object, sizeof *(object), WEAK_SITE(order)))
#define atomic_store_explicit(object, value, order)                                                \
    weak_store(object, (uint64_t)(value), sizeof *(object), WEAK_SITE(order))
#define atomic_thread_fence(order) weak_fence(WEAK_SITE(order))
#define atomic_exchange_explicit(object, value, order)                                             \
    ((WEAK_VALUE(object))weak_exchange(object, (uint64_t)(value), sizeof *(object),                \
                                       WEAK_SITE(order)))
#define atomic_compare_exchange_strong_explicit(object, expected, value, order, on_failure)        \
    weak_compare_exchange(object, expected, value, WEAK_SITE(order))

#define memcpy(to, from, size) weak_copy(to, from, size)
#define memcmp(left, right, size) weak_compare(left, right, size)
#define snprintf(to, size, ...) snprintf(weak_written(to), size, __VA_ARGS__)
#define free(memory) weak_free(memory)
#define syscall(...) weak_syscall(__VA_ARGS__, 0L, 0L, 0L, 0L, 0L, 0L)
#define sendmsg(socket, message, flags) weak_send(socket, message, flags)
#define nanosleep(span, left) weak_sleep(span, left)
