// Writers, and their slots and frames. Part of snapbus.hpp.
// SPDX-License-Identifier: MIT
#pragma once

#include <cerrno>

#include "handle.hpp"
#include "type.hpp"

namespace snapbus
{
namespace detail
{

struct WriterState : Handle<snapbus_writer, snapbus_writer_close> {
    using Handle::Handle;
    bool has_frame = false;
};

inline Error frame_is_open()
{
    return {EBUSY, "the writer has a frame open already"};
}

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

template <class T> class Slot : public detail::Handle<snapbus_slot, snapbus_slot_close>
{
  public:
    using Value = T;

    Slot(snapbus_slot *made, const std::shared_ptr<detail::WriterState> &writer)
        : Handle(made, writer), writer_(writer.get())
    {
    }

    // EBUSY: a frame is open, which this would commit.
    Result<> publish(const T &value)
    {
        if (writer_->has_frame)
            return detail::frame_is_open();
        if constexpr (detail::needs_encoding<T>) {
            detail::stage(native(), value);
            return detail::checked(snapbus_commit(writer_->native()));
        } else {
            return detail::checked(snapbus_publish(native(), std::addressof(value), sizeof value));
        }
    }

    Result<bool> is_watched()
    {
        return detail::checked_as<bool>(snapbus_watched(native()));
    }

  private:
    friend class Frame;
    detail::WriterState *writer_;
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
        if (writer->has_frame)
            return;
        writer->has_frame = true;
        writer_ = writer;
    }

    Frame(Frame &&) = default;
    Frame &operator=(Frame &&) = delete;

    ~Frame()
    {
        end(detail::frame_is_open());
    }

    template <class T> Frame &put(Slot<T> &slot, const typename Slot<T>::Value &value) &
    {
        if (writer_ && slot.writer_ != writer_.get())
            end({EINVAL, "a slot in the frame belongs to another writer"});
        if (writer_)
            detail::stage(slot.native(), value);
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
        if (!writer_)
            return;
        snapbus_abort(writer_->native());
        writer_->has_frame = false;
        writer_.reset();
        why_closed_ = why;
    }

    std::shared_ptr<detail::WriterState> writer_; // null unless this frame is open
    Error why_closed_ = detail::frame_is_open();
};

// As snapbus_slot_options: zero keeps what the key has.
struct SlotOptions {
    std::uint32_t depth = 0;
    std::uint64_t capacity = 0;
    Duration max_age{};
    Duration ttl{};
};

// The C writer closes with the last of this, its copies, its slots and its frame.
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

    snapbus_writer *native() const &
    {
        return state_->native();
    }
    snapbus_writer *native() const && = delete; // keep the writer in a variable

    template <class T> Result<Slot<T>> declare(const char *key, SlotOptions options = {})
    {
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
        return detail::checked(snapbus_flush(native(), flags, lost));
    }

  private:
    explicit Writer(snapbus_writer *made)
        : state_(std::make_shared<detail::WriterState>(made, nullptr))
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
        snapbus_slot_options options{sizeof options, given.depth, given.capacity,
                                     detail::to_ns(given.max_age), detail::to_ns(given.ttl)};
        snapbus_slot *made = nullptr;
        if (int r = snapbus_declare(native(), key, type, &options, &made); r < 0)
            return detail::failure(r);
        return Slot<T>(made, state_);
    }

    std::shared_ptr<detail::WriterState> state_;
};

} // namespace snapbus
