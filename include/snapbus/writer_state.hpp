// What a writer shares with its copies, its slots and its frame. Part of snapbus.hpp.
// SPDX-License-Identifier: MIT
#pragma once

#include <cerrno>
#include <cstdint>
#include <memory>
#include <unordered_set>
#include <utility>

#include "error.hpp"

namespace snapbus::detail
{

inline Error writer_has_finished()
{
    return {EBADF, "the writer has finished"};
}

// It knows the open slots, because they must close before the writer does.
class WriterState
{
  public:
    explicit WriterState(snapbus_writer *made) : native_(made)
    {
    }

    WriterState(const WriterState &) = delete;
    WriterState &operator=(const WriterState &) = delete;

    ~WriterState()
    {
        snapbus_writer_close(native_);
    }

    // Null once it has finished.
    snapbus_writer *native() const
    {
        return native_;
    }

    // It is open, and has no frame open.
    bool is_idle() const
    {
        return is_idle_;
    }

    [[gnu::cold]] Error why_not_idle() const
    {
        if (!native_)
            return writer_has_finished();
        return {EBUSY, "the writer has a frame open already"};
    }

    void begin_frame()
    {
        is_idle_ = false;
    }

    // After a commit there is nothing to abort.
    void end_frame()
    {
        snapbus_abort(native_);
        is_idle_ = true;
    }

    void add_slot(snapbus_slot *slot)
    {
        slots_.insert(slot);
    }

    void close_slot(snapbus_slot *slot)
    {
        if (!native_)
            return;
        slots_.erase(slot);
        snapbus_slot_close(slot);
    }

    int finish(std::uint32_t flags, std::uint64_t *lost)
    {
        for (snapbus_slot *slot : slots_)
            snapbus_slot_close(slot);
        slots_.clear();
        is_idle_ = false;
        return snapbus_writer_finish(std::exchange(native_, nullptr), flags, lost);
    }

  private:
    snapbus_writer *native_;
    bool is_idle_ = true;
    std::unordered_set<snapbus_slot *> slots_;
};

struct SlotCloser {
    std::shared_ptr<WriterState> writer;

    void operator()(snapbus_slot *slot) const
    {
        writer->close_slot(slot);
    }
};

} // namespace snapbus::detail
