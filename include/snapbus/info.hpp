// What is known of a value. Part of snapbus.hpp.
// SPDX-License-Identifier: MIT
#pragma once

#include "handle.hpp"

namespace snapbus
{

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
