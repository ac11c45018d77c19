// What is known of a value. Part of snapbus.hpp.
// SPDX-License-Identifier: MIT
#pragma once

#include <optional>

#include "handle.hpp"

namespace snapbus
{

// Who has committed a version: a user id and a name.
using Identity = snapbus_identity;

namespace detail
{

inline std::optional<Identity> copy_of(const Identity *writer)
{
    if (!writer)
        return std::nullopt;
    return *writer;
}

} // namespace detail

// A place between two commits of a bus. Keep it to start a feed there later.
struct Position {
    std::uint64_t bus_id = 0;
    std::uint64_t generation = 0;
};

// A value's version, generation, time and size.
struct Info : snapbus_info {
    // Zeros, since read_newer() starts from its version.
    Info() : snapbus_info{}
    {
    }

    Info(const snapbus_info &given) : snapbus_info(given)
    {
    }

    // When it was committed, or the time that its writer gave it.
    Clock::time_point time() const
    {
        return Clock::time_point(Duration(time_ns));
    }

    // Whether it was older than its key's maximum age when it was read.
    bool is_stale() const
    {
        return flags & SNAPBUS_STALE;
    }
};

} // namespace snapbus
