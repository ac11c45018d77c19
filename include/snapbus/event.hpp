// The events that a feed gives. Part of snapbus.hpp.
// SPDX-License-Identifier: MIT
#pragma once

#include <cerrno>
#include <optional>
#include <string_view>

#include "codec.hpp"
#include "info.hpp"

namespace snapbus
{

// Changes that a feed has lost. The events up to the next end of a commit make the state whole.
struct Gap {
    std::uint64_t first_generation; // 0 if the bus is another one, whose generations do not compare
    std::uint64_t last_generation;
};

// A feed's latest event. It is a part of the feed and cannot be copied. The texts and bytes that it
// points to last until the feed's next call for an event.
class Event
{
  public:
    // Later releases may add kinds. Pass over an event of a kind that you do not know.
    enum class Kind : std::uint32_t {
        put = SNAPBUS_EVENT_PUT,
        deletion = SNAPBUS_EVENT_DELETE,
        state = SNAPBUS_EVENT_STATE, // forget every key: the puts of this commit are a whole state
        gap = SNAPBUS_EVENT_GAP,
    };

    // What has happened.
    Kind kind() const
    {
        return static_cast<Kind>(native_->kind);
    }

    // The key's name, or an empty text unless the event is about one key.
    std::string_view key() const
    {
        return native_->key ? native_->key : "";
    }

    // The key's type, or an empty text unless the event is about one key.
    std::string_view type() const
    {
        return native_->type ? native_->type : "";
    }

    // What is known of the value. A deletion has the key's last version, or else 0.
    Info info() const
    {
        return {native_->info};
    }

    // Who has made the put or the deletion, if that is known.
    std::optional<Identity> writer() const
    {
        return detail::copy_of(native_->writer);
    }

    // Whether this is a put of a value that has T's type.
    template <class T> bool holds(Accept accept = Accept::exact) const
    {
        if (kind() != Kind::put || !detail::parsed_type<T>())
            return false;
        if (type() == snapbus_type_text(detail::parsed_type<T>()))
            return true;
        return accept == Accept::grown &&
               snapbus_type_accepts(detail::parsed_type<T, Accept::grown>(), native_->type) == 0;
    }

    // Copies the value. ENOENT: the event is not a put. EPROTOTYPE: the value has another type.
    // EBADMSG: its bytes are not valid.
    template <class T> Result<> read(T &value, Accept accept = Accept::exact) const
    {
        if (kind() != Kind::put)
            return Error{ENOENT, "the event is not a put, so it has no value"};
        if (detail::has_other_layout<T>())
            return detail::other_layout();
        if (holds<T>())
            return detail::checked(detail::decode(value, native_->value, native_->info.size));
        if (accept == Accept::exact || !detail::parsed_type<T>())
            return Error{EPROTOTYPE, "the event's value has another type"};
        return detail::checked(
            detail::decode_grown(value, native_->type, native_->value, native_->info.size));
    }

    // The same, into a new value.
    template <class T> Result<T> read(Accept accept = Accept::exact) const
    {
        T value{};
        if (Result<> outcome = read(value, accept); !outcome)
            return outcome.error();
        return value;
    }

    // The info().size bytes of a put of any type. Other events have a null pointer.
    const std::byte *data() const
    {
        return static_cast<const std::byte *>(native_->value);
    }

    // What was lost, if this is a gap. A gap that has a key() is only the version in info().
    // Forget that key's value: it is not known until the key's next put.
    std::optional<Gap> gap() const
    {
        if (kind() != Kind::gap)
            return std::nullopt;
        return Gap{native_->gap_start, native_->generation};
    }

    // Whether this is the last event of a commit. The events so far make a state that the bus had.
    bool ends_commit() const
    {
        return native_->flags & SNAPBUS_ENDS_COMMIT;
    }

    // Whether the event brings you to a state, and is not from one commit.
    bool is_of_state() const
    {
        return native_->flags & SNAPBUS_OF_STATE;
    }

    // Whether the key had another type before this put.
    bool is_retyped() const
    {
        return native_->flags & SNAPBUS_RETYPED;
    }

    // The feed's position once this commit has ended.
    Position position() const
    {
        return {native_->bus_id, native_->generation};
    }

    // When the commit reached the bus. An event of a state has the clock's zero.
    Clock::time_point time() const
    {
        return Clock::time_point(Duration(native_->time_ns));
    }

    // The C event, which also has the key's options.
    const snapbus_event *native() const
    {
        return native_;
    }

  private:
    friend class Feed;

    // What a kept reference shows after a call that gave no event.
    static constexpr snapbus_event none{UINT32_MAX, 0, {}, {}, {}, {}, {}, 0, 0, 0, 0, {}};

    Event() = default;
    Event(Event &&) noexcept = default;
    Event &operator=(Event &&) noexcept = default;

    const snapbus_event *native_ = &none;
};

} // namespace snapbus
