/* Assertions that work in a test, in a process that it forks, and in a plain program. */
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"

#define CHECK(condition) ((condition) ? (void)0 : fail(__FILE__, __LINE__, "%s", #condition))
#define EQ(a, b) check_equal(__FILE__, __LINE__, #a " == " #b, (int64_t)(a), (int64_t)(b))
#define TEXT_EQ(a, b) check_text(__FILE__, __LINE__, a, b)

/* Gives the result of a call that must succeed. */
#define OK(call) check_result(__FILE__, __LINE__, #call, (int)(call))

/* The call fails with this error, and its message has these words. */
#define FAILS(call, error, words) check_failure(__FILE__, __LINE__, #call, call, error, words)

/* Polls until the condition holds. */
#define AWAIT(condition)                                                                           \
    for (int64_t give_up_ns = sb_now_ns() + PATIENCE_NS; !(condition); usleep(200))                \
        if (sb_now_ns() > give_up_ns)                                                              \
    fail(__FILE__, __LINE__, "never came true: %s", #condition)

/* How long a test waits for what must happen. It is no measure of speed. */
#define PATIENCE_NS (30 * SB_SECOND)

/* Gets the message first, if it is set. Otherwise the process prints it and exits. */
extern void (*failure_hook)(const char *message);

SB_PRINTF(3, 4) _Noreturn void fail(const char *file, int line, const char *format, ...);
void check_equal(const char *file, int line, const char *what, int64_t a, int64_t b);
void check_text(const char *file, int line, const char *a, const char *b);
int check_result(const char *file, int line, const char *call, int result);
void check_failure(const char *file, int line, const char *call, int result, int error,
                   const char *words);

/* A formatted string, which lasts for the next seven calls of this thread. */
SB_PRINTF(1, 2) const char *text(const char *format, ...);
