// What a call gives: a value, or the cause of its failure. Part of snapbus.hpp.
// SPDX-License-Identifier: MIT
#pragma once

#include <cstdio>
#include <cstdlib>
#include <optional>
#include <system_error>
#include <type_traits>
#include <utility>

#include "error.hpp"

namespace snapbus
{

// A value, or an Error. Test it as a bool or by ok(), or take its value().
template <class T = void> class Result;

template <> class [[nodiscard]] Result<void>
{
  public:
    Result() = default;
    Result(const Error &error) : error_(error)
    {
    }

    // Whether the call has succeeded.
    bool ok() const
    {
        return error_.code == 0;
    }

    // The same as ok().
    explicit operator bool() const
    {
        return ok();
    }

    // Why the call has failed. After a success its code is 0.
    Error error() const
    {
        return error_;
    }

    // After a failure, throws std::system_error. Without exceptions it prints why, and aborts.
    void value() const
    {
        if (error_.code == 0)
            return;
#ifdef __cpp_exceptions
        throw std::system_error(error_.code, std::generic_category(), error_.message);
#else
        std::fprintf(stderr, "snapbus: %s\n", error_.message);
        std::abort();
#endif
    }

  private:
    Error error_;
};

// A call's answer, or the reason why it has failed.
template <class T> class [[nodiscard]] Result
{
  public:
    Result(T value) : value_(std::move(value))
    {
    }
    Result(const Error &error) : outcome_(error)
    {
    }

    // Whether the call has succeeded, whatever its value is.
    bool ok() const
    {
        return value_.has_value();
    }

    // The same as ok().
    explicit operator bool() const &
    {
        return ok();
    }

    // `while (key.read_next(...))` looks like a test of the answer, and would test for an error.
    template <class U = T, std::enable_if_t<std::is_integral_v<U> || std::is_pointer_v<U>, int> = 0>
    explicit operator bool() const && = delete; // test value() for the answer, or ok() for success

    // Why the call has failed. After a success its code is 0.
    Error error() const
    {
        return outcome_.error();
    }

    // The call's answer. After a failure it throws std::system_error, or aborts.
    T &value() &
    {
        outcome_.value();
        return *value_;
    }

    // The call's answer. After a failure it throws std::system_error, or aborts.
    const T &value() const &
    {
        outcome_.value();
        return *value_;
    }

    // The call's answer. After a failure it throws std::system_error, or aborts.
    T value() &&
    {
        return std::move(value());
    }

    // The call's answer. After a failure it throws std::system_error, or aborts.
    T value() const &&
    {
        return value();
    }

  private:
    Result<void> outcome_;
    std::optional<T> value_;
};

namespace detail
{

inline Result<> checked(int result)
{
    if (result < 0)
        return failure(result);
    return {};
}

template <class T> Result<T> checked_as(int result)
{
    if (result < 0)
        return failure(result);
    return static_cast<T>(result);
}

} // namespace detail
} // namespace snapbus
