// Writers, and their slots and frames. Part of snapbus.hpp.
// SPDX-License-Identifier: MIT
#pragma once

#include <cerrno>

#include "codec.hpp"
#include "handle.hpp"
#include "in_place.hpp"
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

// A handle for writing one key.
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

    // Commits one value. EBUSY: a frame is open, which this would commit.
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

    // Whether a watch or a feed covers the key, so that its value is worth computing.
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

// As snapbus_claim_options.
struct ClaimOptions {
    std::uint32_t flags = 0; // snapbus_claim_flags
    Duration lease{};
    Duration timeout = unlimited;
};

// Changes that become visible together, at commit(). A frame that is destroyed before it is
// aborted. If a step fails, so does the commit. A writer has one frame open at a time.
class Frame
{
  public:
    // Writer::frame() calls this.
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

    // Puts a copy of a value.
    template <class T> Frame &put(Slot<T> &slot, const typename Slot<T>::Value &value) &
    {
        if (takes(slot))
            detail::stage(slot.native_.get(), value);
        return *this;
    }

    // Puts a value that `fill` writes where it will lie. It gets a `T &` whose content is
    // undefined, so it must set every field. It must not use the writer, nor keep a pointer. If it
    // throws, the frame is aborted.
    template <class T, class Fill> Frame &put_in_place(Slot<T> &slot, Fill fill) &
    {
        static_assert(!detail::InPlace<T>::has_elements, "give the number of elements");
        return reserve(slot, sizeof(T), [&](void *place) { fill(*static_cast<T *>(place)); });
    }

    // The same for `count` elements of a vector or a string: `fill` gets their View. If it
    // returns a number, only that many are kept.
    template <class T, class Fill>
    Frame &put_in_place(Slot<T> &slot, std::size_t count, Fill fill) &
    {
        static_assert(detail::InPlace<T>::has_elements, "this type has one size: give no number");
        using Element = typename detail::InPlace<T>::Element;
        auto size_of = [](std::size_t elements) {
            return std::min<std::size_t>(elements, SNAPBUS_VALUE_MAX / sizeof(Element) + 1) *
                   sizeof(Element);
        };
        return reserve(slot, size_of(count), [&](void *place) {
            View<Element> elements(static_cast<Element *>(place), count);
            static_assert(!std::is_same_v<decltype(fill(elements)), bool>,
                          "return the number of elements to keep, or nothing");
            if constexpr (std::is_void_v<decltype(fill(elements))>)
                fill(elements);
            else
                snapbus_shorten(slot.native_.get(), size_of(fill(elements)));
        });
    }

    // Deletes the keys that match, if any do.
    Frame &remove(const char *pattern) &
    {
        return step(snapbus_delete, pattern);
    }

    // The commit fails with ECANCELED unless the key has this version. 0 is "no such key".
    Frame &expect(const char *key, std::uint64_t version) &
    {
        return step(snapbus_expect, key, version);
    }

    // Gives the puts that follow a time, such as a sensor's, in place of that of the commit.
    Frame &set_time(Clock::time_point time) &
    {
        return step(snapbus_set_time, detail::to_ns(time));
    }

    // Makes this the only writer of the keys that match. It comes first in the frame.
    Frame &claim(const char *pattern, ClaimOptions given = {}) &
    {
        // To the C API, a timeout of 0 is the default.
        Duration timeout =
            given.flags & SNAPBUS_WAIT ? std::max(given.timeout, Duration(1)) : Duration(0);
        snapbus_claim_options options{sizeof options, given.flags, given.lease.count(),
                                      detail::to_ns(timeout)};
        return step(snapbus_claim_with, pattern, &options);
    }

    // Ends the claim of exactly this pattern, after the rest of the frame.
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

    // As put_in_place() above, for a temporary frame.
    template <class T, class... Rest>
    [[nodiscard]] Frame put_in_place(Slot<T> &slot, Rest... rest) &&
    {
        return std::move(put_in_place(slot, std::move(rest)...));
    }

    // As remove() above, for a temporary frame.
    [[nodiscard]] Frame remove(const char *pattern) &&
    {
        return std::move(remove(pattern));
    }

    // As expect() above, for a temporary frame.
    [[nodiscard]] Frame expect(const char *key, std::uint64_t version) &&
    {
        return std::move(expect(key, version));
    }

    // As set_time() above, for a temporary frame.
    [[nodiscard]] Frame set_time(Clock::time_point time) &&
    {
        return std::move(set_time(time));
    }

    // As claim() above, for a temporary frame.
    [[nodiscard]] Frame claim(const char *pattern, ClaimOptions given = {}) &&
    {
        return std::move(claim(pattern, given));
    }

    // As release() above, for a temporary frame.
    [[nodiscard]] Frame release(const char *pattern) &&
    {
        return std::move(release(pattern));
    }

    // Makes all of the frame visible at one generation, or none of it.
    Result<> commit()
    {
        if (!writer_)
            return why_closed_;
        Result<> outcome = detail::checked(snapbus_commit(writer_->native()));
        end({EINVAL, "the frame has had its commit"});
        return outcome;
    }

  private:
    template <class T> bool takes(const Slot<T> &slot)
    {
        if (writer_ && slot.writer() != writer_.get())
            end({EINVAL, "a slot in the frame belongs to another writer"});
        return writer_ != nullptr;
    }

    // The frame counts as closed during the call, and stays so unless the call returns.
    template <class T, class Call> Frame &reserve(Slot<T> &slot, std::size_t size, Call call)
    {
        static_assert(!detail::Traits<T>::has_padding,
                      "padding in place would not be zeros: make it a field, or use put()");
        void *place = nullptr;
        if (!takes(slot) || snapbus_reserve(slot.native_.get(), size, &place) < 0)
            return *this;
        Frame filling(std::move(*this));
        why_closed_ = {EINVAL, "a value in the frame was not filled to its end"};
        call(place);
        writer_ = std::move(filling.writer_);
        return *this;
    }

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

// The owner of a bus, or a producer.
//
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

    // Takes a handle for writing a key. Readers see the key from its first commit on.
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

    // Begins changes that become visible together.
    Frame frame()
    {
        return Frame(state_);
    }

    // As Slot::is_watched(), for a key that needs no slot yet.
    Result<bool> is_watched(const char *key)
    {
        if (!native())
            return detail::writer_has_finished();
        return detail::checked_as<bool>(snapbus_watched_key(native(), key));
    }

    // Removes a bus that has no writer, with its values.
    static Result<> remove(const char *bus = nullptr)
    {
        return detail::checked(snapbus_remove(bus));
    }

    // Blocks until this writer's commits are visible, or with SNAPBUS_DURABLE in the state file.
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
