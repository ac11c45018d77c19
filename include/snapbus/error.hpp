// The cause of a failure. Part of snapbus.hpp.
// SPDX-License-Identifier: MIT
#pragma once

#include <memory>
#include <string>
#include <utility>

#include "../snapbus.h"

namespace snapbus
{

// An errno value, and the cause in words.
class Error
{
  public:
    Error() = default;

    // For a text that outlives the error, such as a literal.
    Error(int number, const char *text) : code(number), message(text)
    {
    }

    Error(int number, std::shared_ptr<const std::string> text)
        : code(number), message(text->c_str()), text_(std::move(text))
    {
    }

    // It has no move, which would leave `message` without its text.
    Error(const Error &) = default;
    Error &operator=(const Error &) = default;

    int code = 0;             // a positive errno value
    const char *message = ""; // valid while this error, or a copy of it, lives

  private:
    std::shared_ptr<const std::string> text_;
};

namespace detail
{

// A thread holds its latest message. So a pointer that was taken from a temporary error is valid
// for as long as that of snapbus_error(), and a failure that repeats allocates nothing.
struct LatestMessage {
    // Other destructors can still make calls that fail.
    static inline thread_local bool is_destroyed = false;

    std::shared_ptr<const std::string> text;

    ~LatestMessage()
    {
        is_destroyed = true;
    }
};

[[gnu::cold]] inline Error failure(int result)
{
    const char *cause = snapbus_error();
    if (LatestMessage::is_destroyed)
        return {-result, std::make_shared<const std::string>(cause)};
    thread_local LatestMessage latest;
    if (!latest.text || *latest.text != cause)
        latest.text = std::make_shared<const std::string>(cause);
    return {-result, latest.text};
}

} // namespace detail
} // namespace snapbus
