// Feeds: every change, in order. Part of snapbus.hpp.
// SPDX-License-Identifier: MIT
#pragma once

#include <cerrno>
#include <optional>

#include "event.hpp"
#include "handle.hpp"

namespace snapbus
{

// What a feed does when it has lost changes. There is no default, so each program decides.
enum class OnGap {
    fail,   // the call fails with ENODATA in place of the gap's event, and the next call goes on
    report, // the gap is an event
};

// Where a feed starts.
struct Start {
    // The present state, and then every commit after it.
    static Start state()
    {
        return {SNAPBUS_FROM_STATE, {}};
    }

    // The commits after the feed was opened.
    static Start now()
    {
        return {SNAPBUS_FROM_NOW, {}};
    }

    // The commits after a position. A bus id of 0 means the present bus.
    static Start after(Position last)
    {
        return {SNAPBUS_FROM_GENERATION, last};
    }

    // The commits that the log still holds, and the commits after them.
    static Start oldest()
    {
        return {SNAPBUS_FROM_OLDEST, {}};
    }

    snapbus_feed_start from = SNAPBUS_FROM_STATE;
    Position position{};
};

// The options of Reader::feed().
struct FeedOptions {
    Start start{};
    std::uint32_t flags = 0; // SNAPBUS_POLLABLE, SNAPBUS_PASSIVE
    Duration spin{};         // how long each wait spins before it sleeps
};

// Every commit of some keys, in order. A range-for waits for each event, and ends at interrupt().
// Any other failure in a range-for fails as Result::value() does.
class Feed : public detail::Handle<snapbus_feed, snapbus_feed_close>
{
  public:
    // The two ends of a range-for.
    struct End {
    };

    struct Iterator {
        Feed *feed;
        const Event *event;

        const Event &operator*() const
        {
            return *event;
        }

        void operator++()
        {
            event = feed->next_unless_interrupted();
        }

        bool operator!=(End) const
        {
            return event != nullptr;
        }
    };

    Feed(snapbus_feed *made, std::shared_ptr<void> reader, OnGap on_gap)
        : Handle(made, std::move(reader)), on_gap_(on_gap)
    {
        position_ = position();
    }

    // The next event, or null at the timeout. Spin on this with a timeout of 0.
    // EINTR: interrupt(). ESTALE: reopen the reader. ENODATA: a gap, with OnGap::fail.
    // After any failure the feed goes on from where it was.
    Result<const Event *> next(Duration timeout = unlimited) &
    {
        const snapbus_event *found = nullptr;
        event_.native_ = &Event::none;
        int r = snapbus_feed_next(native(), &found, detail::to_ns(timeout));
        if (r < 0)
            return detail::failure(r);
        if (r == 0)
            return nullptr;
        event_.native_ = found;
        if (event_.ends_commit())
            position_ = event_.position();
        if (event_.kind() == Event::Kind::gap && on_gap_ == OnGap::fail)
            return Error{ENODATA, "the feed has lost changes"};
        return &event_;
    }
    void next(Duration = unlimited) && = delete; // the event ends with the feed: keep the feed

    // Waits for the next event. A loop after a `break` goes on with the event that follows.
    Iterator begin() &
    {
        return {this, next_unless_interrupted()};
    }

    // A range-for reaches this at an interrupt.
    End end() const
    {
        return {};
    }

    // Where another feed would go on. It also moves past the commits of other keys. Within a commit
    // it is a place before that commit, and it is empty until a first state has ended.
    std::optional<Position> position() const
    {
        Position found;
        if (snapbus_feed_position(native(), &found.bus_id, &found.generation) == 0)
            return found;
        return position_;
    }

    // The descriptor of a SNAPBUS_POLLABLE feed. Poll it once next() has given null.
    int fd() const &
    {
        return snapbus_feed_fd(native());
    }
    int fd() const && = delete; // it closes with the feed: keep that in a variable

    // Ends the present wait, or else the next call between commits, even if commits are waiting.
    // Safe from any thread and from a signal handler.
    void interrupt() const
    {
        snapbus_feed_interrupt(native());
    }

    // Whether the writer wakes this feed. Otherwise the feed looks every 100 ms.
    bool is_connected() const
    {
        return snapbus_feed_connected(native()) > 0;
    }

  private:
    const Event *next_unless_interrupted()
    {
        Result<const Event *> outcome = next();
        if (!outcome && outcome.error().code == EINTR)
            return nullptr;
        return outcome.value();
    }

    Event event_;
    std::optional<Position> position_;
    OnGap on_gap_;
};

} // namespace snapbus
