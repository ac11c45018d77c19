/* What every layer uses: compiler hints, failure messages and option structs. */
#pragma once

#include <errno.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "base/fd.h"
#include "base/platform.h"
#include "snapbus.h"

#define SB_LIKELY(x) __builtin_expect(!!(x), 1)
#define SB_UNLIKELY(x) __builtin_expect(!!(x), 0)
#define SB_INLINE static inline __attribute__((always_inline))
#define SB_NOINLINE __attribute__((noinline))
#define SB_PRINTF(string, first) __attribute__((format(printf, string, first)))
#define SB_COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define SB_MIN(a, b) ((a) < (b) ? (a) : (b))
#define SB_MAX(a, b) ((a) > (b) ? (a) : (b))

#define sb_atomic_load(object, order) atomic_load_explicit(object, memory_order_##order)
#define sb_atomic_store(object, value, order)                                                      \
    atomic_store_explicit(object, value, memory_order_##order)
#define sb_atomic_exchange(object, value, order)                                                   \
    atomic_exchange_explicit(object, value, memory_order_##order)
/* Orders only what the compiler emits. That is enough for what a death leaves behind. */
#define sb_compiler_fence() atomic_signal_fence(memory_order_seq_cst)
#define sb_fence(order) atomic_thread_fence(memory_order_##order)

#define SB_LINE 64
#define SB_MESSAGE_MAX 512

typedef _Atomic uint64_t sb_atomic64;
typedef _Atomic uint32_t sb_atomic32;

/* For a counter that has one writer and orders nothing. */
static inline void sb_count(sb_atomic64 *counter, int64_t change)
{
    sb_atomic_store(counter, sb_atomic_load(counter, relaxed) + (uint64_t)change, relaxed);
}

static inline uint64_t sb_round_up(uint64_t value, uint64_t power_of_two)
{
    return (value + power_of_two - 1) & ~(power_of_two - 1);
}

static inline uint64_t sb_power_of_two(uint64_t at_least)
{
    if (at_least <= 1)
        return 1;
    return UINT64_C(1) << (64 - __builtin_clzll(at_least - 1));
}

/* Copies `size` bytes and adds a zero byte, whose address it returns. */
static inline char *sb_copy_text(char *to, const char *from, size_t size)
{
    memcpy(to, from, size);
    to[size] = '\0';
    return to + size;
}

static inline void sb_pause(void)
{
#if defined(__x86_64__) || defined(__i386__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}

/* Set the text of snapbus_error(), which may be among the arguments. With an error number, its
 * description follows the text. A constant is only pointed to, which is cheap enough for reads. */
__attribute__((cold)) SB_PRINTF(2, 3) void sb_error_format(int error, const char *format, ...);
void sb_error_constant(const char *text);

/* Each sets the message and gives the negative error number to return. */
#define sb_fail(error, ...) (sb_error_format(0, __VA_ARGS__), -(error))
#define sb_fail_constant(error, text) (sb_error_constant(text), -(error))
#define sb_fail_errno(...) (sb_error_format(errno, __VA_ARGS__), sb_negative_errno())
#define sb_fail_memory() sb_fail_constant(ENOMEM, "out of memory")

static inline int sb_negative_errno(void)
{
    int result = -errno;
    return result < 0 ? result : -EIO;
}

/* This library's release, as `writer_release` in struct snapbus_status has it. */
uint64_t sb_release_number(void);

/* Copies a caller's options, which may be NULL, older or newer, over a zeroed struct. */
int sb_options_copy(void *to, size_t size, const void *from);
int sb_flags_check(uint32_t flags, uint32_t known);
