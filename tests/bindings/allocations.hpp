// Counts the calls of `new`. Include it in one file of a program.
#pragma once

#include <cstdlib>

inline std::size_t allocations;

// The language does not let these replacements be inline.
// NOLINTBEGIN(misc-definitions-in-headers)
[[gnu::noinline]] void *operator new(std::size_t size)
{
    allocations++;
    return std::malloc(size);
}

[[gnu::noinline]] void operator delete(void *memory) noexcept
{
    std::free(memory);
}

[[gnu::noinline]] void operator delete(void *memory, std::size_t) noexcept
{
    std::free(memory);
}
// NOLINTEND(misc-definitions-in-headers)
