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

struct Info : snapbus_info {
    // Zeros, since read_newer() starts from its version.
    Info() : snapbus_info{}
    {
    }

    Info(const snapbus_info &given) : snapbus_info(given)
    {
    }

    Clock::time_point time() const
    {
        return Clock::time_point(Duration(time_ns));
    }

    bool is_stale() const
    {
        return flags & SNAPBUS_STALE;
    }
};

} // namespace snapbus
