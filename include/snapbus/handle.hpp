// Ownership of the C handles, and times. Part of snapbus.hpp.
// SPDX-License-Identifier: MIT
#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <memory>

#include "result.hpp"

namespace snapbus
{

using Clock = std::chrono::steady_clock;
using Duration = std::chrono::nanoseconds;

// As a timeout, a maximum age or a time to live: none.
inline constexpr Duration unlimited = Duration::max();

// The same. Qt has a macro of this name.
#pragma push_macro("forever")
#undef forever
inline constexpr Duration forever = unlimited;
#pragma pop_macro("forever")

namespace detail
{

// A time that has run out is not the C API's -1.
inline std::int64_t to_ns(Duration span)
{
    return span == unlimited ? SNAPBUS_FOREVER : std::max(span, Duration::zero()).count();
}

inline std::int64_t to_ns(Clock::time_point time)
{
    return Duration(time.time_since_epoch()).count();
}

// A handle keeps its parent open, so they may be destroyed in any order.
template <class Native, void (*close)(Native *)> struct Closer {
    std::shared_ptr<void> parent;

    void operator()(Native *native) const
    {
        close(native);
    }
};

template <class Native, void (*close)(Native *)> class Handle
{
  public:
    Handle(Native *native, std::shared_ptr<void> parent) : native_(native, {std::move(parent)})
    {
    }

    // For the calls of snapbus.h. It stays this object's.
    Native *native() const &
    {
        return native_.get();
    }
    Native *native() const && = delete; // keep the handle in a variable

  private:
    std::unique_ptr<Native, Closer<Native, close>> native_;
};

template <class Options> Options with_size(Options options)
{
    options.struct_size = sizeof options;
    return options;
}

} // namespace detail
} // namespace snapbus
