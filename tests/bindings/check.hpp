// The check of the C++ tests.
#pragma once

#include <snapbus.hpp>

#define CHECK(condition) check(static_cast<bool>(condition), #condition, __LINE__)

inline void check(bool holds, const char *text, int line)
{
    if (holds)
        return;
    std::fprintf(stderr, "line %d: %s (%s)\n", line, text, snapbus_error());
    std::exit(1);
}
