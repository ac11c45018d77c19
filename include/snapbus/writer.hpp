// Writers, and their slots and frames. Part of snapbus.hpp.
// SPDX-License-Identifier: MIT
#pragma once

#include <cerrno>

#include "codec.hpp"
#include "handle.hpp"
#include "writer_state.hpp"

namespace snapbus
{
namespace detail
{

template <class T> int stage(snapbus_slot *slot, const T &value)
{
    if constexpr (needs_encoding<T>) {
        void *place = nullptr;
        int r = snapbus_reserve(slot, detail::encoded_size(value), &place);
        if (r >= 0)
            detail::encode(value, place);
        return r;
    } else {
        return snapbus_stage(slot, std::addressof(value), sizeof value);
    }
}

} // namespace detail

template <class T> class Slot
{
  public:
    using Value = T;

    Slot(snapbus_slot *made, const std::shared_ptr<detail::WriterState> &writer)
        : native_(made, {writer})
    {
        writer->add_slot(made);
    }

    // Null once the writer has finished.
    snapbus_slot *native() const &
    {
        return writer()->native() ? native_.get() : nullptr;
    }
    snapbus_slot *native() const && = delete; // keep the slot in a variable

    // EBUSY: a frame is open, which this would commit.
    Result<> publish(const T &value)
    {
        if (!writer()->is_idle())
            return writer()->why_not_idle();
        if constexpr (detail::needs_encoding<T>) {
            detail::stage(native_.get(), value);
            return detail::checked(snapbus_commit(writer()->native()));
        } else {
            return detail::checked(
                snapbus_publish(native_.get(), std::addressof(value), sizeof value));
        }
    }

    Result<bool> is_watched()
    {
        if (!native())
            return detail::writer_has_finished();
        return detail::checked_as<bool>(snapbus_watched(native()));
    }

  private:
    friend class Frame;

    detail::WriterState *writer() const
    {
        return native_.get_deleter().writer.get();
    }

    std::unique_ptr<snapbus_slot, detail::SlotCloser> native_;
};

struct ClaimOptions {
    std::uint32_t flags = 0; // snapbus_claim_flags
    Duration lease{};
    Duration timeout = forever;
};

// Changes that become visible together, at commit(). A frame that is destroyed before it is
// aborted. If a step fails, so does the commit. A writer has one frame open at a time.
class Frame
{
  public:
    explicit Frame(const std::shared_ptr<detail::WriterState> &writer)
    {
        if (!writer->is_idle()) {
            why_closed_ = writer->why_not_idle();
            return;
        }
        writer->begin_frame();
        writer_ = writer;
    }

    Frame(Frame &&) = default;
    Frame &operator=(Frame &&) = delete;

    ~Frame()
    {
        if (writer_)
            writer_->end_frame();
    }

    template <class T> Frame &put(Slot<T> &slot, const typename Slot<T>::Value &value) &
    {
        if (writer_ && slot.writer() != writer_.get())
            end({EINVAL, "a slot in the frame belongs to another writer"});
        if (writer_)
            detail::stage(slot.native_.get(), value);
        return *this;
    }

    Frame &remove(const char *pattern) &
    {
        return step(snapbus_delete, pattern);
    }

    Frame &expect(const char *key, std::uint64_t version) &
    {
        return step(snapbus_expect, key, version);
    }

    Frame &set_time(Clock::time_point time) &
    {
        return step(snapbus_set_time, detail::to_ns(time));
    }

    Frame &claim(const char *pattern, ClaimOptions given = {}) &
    {
        // To the C API, a timeout of 0 is the default.
        Duration timeout =
            given.flags & SNAPBUS_WAIT ? std::max(given.timeout, Duration(1)) : Duration(0);
        snapbus_claim_options options{sizeof options, given.flags, given.lease.count(),
                                      detail::to_ns(timeout)};
        return step(snapbus_claim_with, pattern, &options);
    }

    Frame &release(const char *pattern) &
    {
        return step(snapbus_release, pattern);
    }

    // A temporary frame passes itself on by value, so no reference to it can outlive it.
    template <class T>
    [[nodiscard]] Frame put(Slot<T> &slot, const typename Slot<T>::Value &value) &&
    {
        return std::move(put(slot, value));
    }

    [[nodiscard]] Frame remove(const char *pattern) &&
    {
        return std::move(remove(pattern));
    }

    [[nodiscard]] Frame expect(const char *key, std::uint64_t version) &&
    {
        return std::move(expect(key, version));
    }

    [[nodiscard]] Frame set_time(Clock::time_point time) &&
    {
        return std::move(set_time(time));
    }

    [[nodiscard]] Frame claim(const char *pattern, ClaimOptions given = {}) &&
    {
        return std::move(claim(pattern, given));
    }

    [[nodiscard]] Frame release(const char *pattern) &&
    {
        return std::move(release(pattern));
    }

    Result<> commit()
    {
        if (!writer_)
            return why_closed_;
        Result<> outcome = detail::checked(snapbus_commit(writer_->native()));
        end({EINVAL, "the frame has had its commit"});
        return outcome;
    }

  private:
    template <class Call, class... Arguments> Frame &step(Call call, Arguments... arguments)
    {
        if (writer_)
            call(writer_->native(), arguments...);
        return *this;
    }

    void end(const Error &why)
    {
        writer_->end_frame();
        writer_.reset();
        why_closed_ = why;
    }

    std::shared_ptr<detail::WriterState> writer_; // null unless this frame is open
    Error why_closed_{EINVAL, "the frame was moved"};
};

// As snapbus_slot_options: zero keeps what the key has.
struct SlotOptions {
    std::uint32_t depth = 0;
    std::uint64_t capacity = 0;
    Duration max_age{};
    Duration ttl{};
    std::uint64_t flags = 0; // SNAPBUS_KEEP_TYPE
};

// The C writer closes at finish(), or else with the last of this, its copies, its slots and its
// frame.
class Writer
{
  public:
    // Owns the bus.
    static Result<Writer> open(const char *bus = nullptr, snapbus_writer_options options = {})
    {
        return make(snapbus_writer_open, bus, detail::with_size(options));
    }

    // Connects to snapbusd.
    static Result<Writer> connect(const char *bus = nullptr, snapbus_connect_options options = {})
    {
        return make(snapbus_writer_connect, bus, detail::with_size(options));
    }

    // Null once it has finished.
    snapbus_writer *native() const &
    {
        return state_->native();
    }
    snapbus_writer *native() const && = delete; // keep the writer in a variable

    template <class T> Result<Slot<T>> declare(const char *key, SlotOptions options = {})
    {
        if (detail::has_other_layout<T>())
            return detail::other_layout();
        return open_slot<T>(key, type_text<T>().c_str(), options);
    }

    // For the bytes of a value of any type.
    Result<Slot<Bytes>> declare_raw(const char *key, const char *type, SlotOptions options = {})
    {
        return open_slot<Bytes>(key, type, options);
    }

    Frame frame()
    {
        return Frame(state_);
    }

    Result<> flush(std::uint32_t flags = 0, std::uint64_t *lost = nullptr)
    {
        if (lost)
            *lost = 0;
        if (!native())
            return detail::writer_has_finished();
        return detail::checked(snapbus_flush(native(), flags, lost));
    }

    // Flushes and closes: the close that reports refused commits. From then on this writer, its
    // copies and its slots fail with EBADF. EBUSY: a frame is open, and nothing was done.
    Result<> finish(std::uint32_t flags = 0, std::uint64_t *lost = nullptr)
    {
        if (lost)
            *lost = 0;
        if (!state_->is_idle())
            return state_->why_not_idle();
        return detail::checked(state_->finish(flags, lost));
    }

  private:
    explicit Writer(snapbus_writer *made) : state_(std::make_shared<detail::WriterState>(made))
    {
    }

    template <class Call, class Options>
    static Result<Writer> make(Call call, const char *bus, const Options &options)
    {
        snapbus_writer *made = nullptr;
        if (int r = call(bus, &options, &made); r < 0)
            return detail::failure(r);
        return Writer(made);
    }

    template <class T>
    Result<Slot<T>> open_slot(const char *key, const char *type, SlotOptions given)
    {
        if (!native())
            return detail::writer_has_finished();
        snapbus_slot_options options{sizeof options,           given.depth,
                                     given.capacity,           detail::to_ns(given.max_age),
                                     detail::to_ns(given.ttl), given.flags};
        snapbus_slot *made = nullptr;
        if (int r = snapbus_declare(native(), key, type, &options, &made); r < 0)
            return detail::failure(r);
        return Slot<T>(made, state_);
    }

    std::shared_ptr<detail::WriterState> state_;
};

} // namespace snapbus
