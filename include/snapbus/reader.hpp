// Readers, and their keys, groups, watches and feeds. Part of snapbus.hpp.
// SPDX-License-Identifier: MIT
#pragma once

#include <cerrno>
#include <tuple>

#include "codec.hpp"
#include "feed.hpp"
#include "handle.hpp"
#include "in_place.hpp"
#include "snapshot.hpp"

namespace snapbus
{

// A handle for reading one key, which need not exist yet.
//
// A value that varies comes through a buffer of the key's. That and the caller's own vector
// allocate only when a value is the longest so far. After a failure, `value` is unspecified.
template <class T> class Key : public detail::Handle<snapbus_key, snapbus_key_close>
{
  public:
    using Handle::Handle;

    // Copies the newest value. ENOENT: the key has none. EPROTOTYPE: it has another type.
    Result<> read(T &value, Info *info = nullptr)
    {
        return checked_read(copy<0>(value, info, snapbus_read));
    }

    // The same, into a new value.
    Result<T> read()
    {
        T value{};
        if (Result<> outcome = read(value); !outcome)
            return outcome.error();
        return value;
    }

    // Whether there was a version above that of `info`, which it then describes. Spin on this.
    Result<bool> read_newer(T &value, Info &info)
    {
        return detail::checked_as<bool>(
            copy<1>(value, &info, snapbus_read_newer, std::uint64_t{info.version}));
    }

    // Whether the history had a version after the cursor.
    Result<bool> read_next(snapbus_cursor &cursor, T &value, Info *info = nullptr)
    {
        return detail::checked_as<bool>(copy<1>(value, info, snapbus_read_next, &cursor));
    }

    // Copies that version from the history. ENODATA: the history does not hold it.
    Result<> read_version(std::uint64_t version, T &value, Info *info = nullptr)
    {
        return checked_read(copy<0>(value, info, snapbus_read_version, version));
    }

    // The same, for the value that was the newest at a time.
    Result<> read_at(Clock::time_point time, T &value, Info *info = nullptr)
    {
        return checked_read(copy<0>(value, info, snapbus_read_at, detail::to_ns(time)));
    }

    // Calls `look` with the newest value where it lies in the bus, and returns what `look` returns.
    // It gets a `const T &`, or a View of the elements of a vector or a string.
    //
    // The writer can overwrite those bytes meanwhile. The result is then dropped and `look` is
    // called again, so `look` must change nothing else, trust no index that it reads, and keep no
    // pointer. With SNAPBUS_FOLLOW it must not use the reader's handles, which can unmap the value.
    // EAGAIN: that has happened each time; a greater depth cures it.
    template <class Look> auto read_in_place(Look look, Info *info = nullptr)
    {
        static_assert(!detail::Traits<T>::has_bool,
                      "a bool in the bus can be any byte: use read()");
        using Answer = decltype(detail::look_at<T>(look, nullptr, 0));
        static_assert(!std::is_void_v<Answer>, "return what you have found, to have it checked");
        int r = -EAGAIN;
        for (int tries = 0; r == -EAGAIN && tries < 8; tries++) {
            const void *value = nullptr;
            Info found;
            r = snapbus_borrow(native(), 0, &value, &found);
            if (r <= 0)
                continue;
            std::optional<Answer> answer;
            unless_overwritten(
                [&] { answer.emplace(detail::look_at<T>(look, value, found.size)); });
            r = snapbus_borrow_check(native());
            if (r < 0 || !answer)
                continue;
            if (info)
                *info = found;
            return Result<Answer>(std::move(*answer));
        }
        return Result<Answer>(checked_read(r == 0 ? -ENOENT : r).error());
    }

    // Faults in the key's memory, so that its reads take no page fault until it grows or moves.
    Result<> prefault()
    {
        return checked_read(snapbus_key_prefault(native()));
    }

    // The type that the key has on the bus.
    Result<std::string> type()
    {
        std::string text(SNAPBUS_TYPE_MAX + 1, '\0');
        if (int r = snapbus_key_type(native(), text.data(), text.size(), nullptr); r < 0)
            return detail::failure(r);
        return text.substr(0, text.find('\0'));
    }

  private:
    // Drops an exception that may have come from overwritten bytes.
    template <class Call> void unless_overwritten(Call call)
    {
#ifdef __cpp_exceptions
        try {
            call();
        } catch (const std::exception &) {
            if (snapbus_borrow_check(native()) == 0)
                throw;
        }
#else
        call();
#endif
    }

    // These outcomes are ordinary, so their messages must not allocate.
    static Result<> checked_read(int result)
    {
        if (result >= 0)
            return {};
        if (result == -ENOENT)
            return Error{ENOENT, "the key has no value"};
        if (result == -ENODATA)
            return Error{ENODATA, "that is not in the key's history"};
        return detail::failure(result);
    }

    // `call` returns Copied if it has copied a value.
    template <int Copied, class Call, class... Which>
    int copy(T &value, Info *info, Call call, Which... which)
    {
        if constexpr (!detail::Traits<T>::varies) {
            int r = call(native(), which..., std::addressof(value), sizeof value, info);
            if (r == Copied)
                detail::mend_bools<T>(std::addressof(value));
            return r;
        } else {
            Info found{};
            int r = 0;
            do {
                buffer_.resize(std::max<std::size_t>(buffer_.size(), found.size));
                r = call(native(), which..., buffer_.data(), buffer_.size(), &found);
            } while (r == -EMSGSIZE && found.size > buffer_.size());
            if (r == Copied && info)
                *info = found;
            if (r == Copied && detail::decode(value, buffer_.data(), found.size) < 0)
                return -EBADMSG;
            return r;
        }
    }

    Bytes buffer_;
};

// Several keys at one generation.
template <class... Ts> class Group
{
  public:
    // Takes over the keys, which must be of one reader.
    explicit Group(Key<Ts>... keys)
        : readings_{snapbus_reading{keys.native(), nullptr, 0, {}, 0, 0, 0}...},
          keys_(std::move(keys)...)
    {
    }

    // Returns how many keys have changed.
    Result<int> refresh()
    {
        return refresh(std::index_sequence_for<Ts...>{});
    }

    // Null if the key has no value, or the last refresh failed.
    template <std::size_t I> const auto *get() const &
    {
        return has_value(I) ? std::addressof(std::get<I>(values_)) : nullptr;
    }
    template <std::size_t I> void get() const && = delete; // keep the group in a variable

    // What is known of the value of the key at this place.
    Info info(std::size_t index) const
    {
        return {readings_.at(index).info};
    }

    // Whether the last refresh found another version of that key, or none.
    bool has_changed(std::size_t index) const
    {
        return readings_.at(index).changed;
    }

  private:
    bool has_value(std::size_t index) const
    {
        return is_whole_ && !(readings_[index].info.flags & SNAPBUS_DELETED);
    }

    // Each time, since the group may have moved. Returns whether the buffer has grown.
    template <class T> static bool aim(snapbus_reading &reading, T &value, Bytes &buffer)
    {
        if constexpr (detail::Traits<T>::varies) {
            bool grows = reading.info.size > buffer.size();
            if (grows)
                buffer.resize(reading.info.size);
            reading.buffer = buffer.data();
            reading.size = buffer.size();
            return grows;
        } else {
            reading.buffer = std::addressof(value);
            reading.size = sizeof value;
            return false;
        }
    }

    // A value that is not valid is forgotten, so that the next refresh reads it again.
    template <class T> bool decode(std::size_t index, T &value)
    {
        if (!has_value(index) || !has_changed(index))
            return true;
        if constexpr (detail::Traits<T>::varies) {
            if (detail::decode(value, buffers_[index].data(), readings_[index].info.size) == 0)
                return true;
            readings_[index].info = {};
            return false;
        } else {
            detail::mend_bools<T>(std::addressof(value));
            return true;
        }
    }

    template <std::size_t... I> Result<int> refresh(std::index_sequence<I...>)
    {
        auto aim_all = [this] {
            return (0 + ... + aim(readings_[I], std::get<I>(values_), buffers_[I]));
        };
        aim_all();
        int r = 0;
        do
            r = snapbus_read_many(readings_.data(), readings_.size(), nullptr);
        while (r == -EMSGSIZE && aim_all());
        is_whole_ = r >= 0;
        if ((0 + ... + !decode(I, std::get<I>(values_)))) {
            is_whole_ = false;
            r = -EBADMSG;
        }
        return detail::checked_as<int>(r);
    }

    std::array<snapbus_reading, sizeof...(Ts)> readings_;
    std::tuple<Key<Ts>...> keys_;
    std::tuple<Ts...> values_{};
    std::array<Bytes, sizeof...(Ts)> buffers_;
    bool is_whole_ = false;
};

// Sleeps until some keys change. An event carries no data: read after it.
class Watch : public detail::Handle<snapbus_watch, snapbus_watch_close>
{
  public:
    using Handle::Handle;

    // Returns snapbus_watch_events, or 0 at the timeout.
    Result<int> wait(Duration timeout = unlimited)
    {
        return detail::checked_as<int>(snapbus_watch_wait(native(), detail::to_ns(timeout)));
    }

    // The descriptor of a SNAPBUS_POLLABLE watch. Poll it once a wait of no time has given 0.
    int fd() const &
    {
        return snapbus_watch_fd(native());
    }
    int fd() const && = delete; // it closes with the watch: keep that in a variable

    // Ends the present wait, or else the next, with EINTR. Safe from any thread or signal handler.
    void interrupt() const
    {
        snapbus_watch_interrupt(native());
    }

    // Whether the writer wakes this watch. Otherwise the watch looks every 100 ms.
    bool is_connected() const
    {
        return snapbus_watch_connected(native()) > 0;
    }
};

// As snapbus_watch_options.
struct WatchOptions {
    std::uint32_t flags = 0;
    Duration spin{};
    Duration interval{};
};

// Each is a key, or a prefix followed by '*'. No patterns means every key.
using Patterns = std::vector<const char *>;

// A bus, mapped read-only. Copies share one mapping.
class Reader
{
  public:
    // A null name is $SNAPBUS_BUS, or else "default". ENOENT: there is no such bus.
    static Result<Reader> open(const char *bus = nullptr, snapbus_reader_options options = {})
    {
        options = detail::with_size(options);
        snapbus_reader *made = nullptr;
        if (int r = snapbus_reader_open(bus, &options, &made); r < 0)
            return detail::failure(r);
        return Reader(made);
    }

    // For the calls of snapbus.h. It stays this object's.
    snapbus_reader *native() const &
    {
        return native_.get();
    }
    snapbus_reader *native() const && = delete; // keep the reader in a variable

    // The answer to ESTALE: moves the reader and its handles to the present bus.
    Result<> reopen()
    {
        return detail::checked(snapbus_reader_reopen(native()));
    }

    // The bus's figures, and whether its writer is alive.
    Result<snapbus_status> status() const
    {
        snapbus_status status = detail::with_size(snapbus_status{});
        if (int r = snapbus_reader_status(native(), &status); r < 0)
            return detail::failure(r);
        return status;
    }

    // Who has committed a version that was read from this bus, if that is known.
    std::optional<Identity> writer_of(const Info &info) const
    {
        Identity writer{};
        if (snapbus_identify(native(), info.writer, &writer) < 0)
            return std::nullopt;
        return writer;
    }

    // The key need not exist yet. EPROTOTYPE, here or from a read: it has another type.
    template <class T> Result<Key<T>> key(const char *name, Accept accept = Accept::exact) const
    {
        if (detail::has_other_layout<T>())
            return detail::other_layout();
        return open_key<T>(name, type_text<T>(accept).c_str());
    }

    // The bytes of a key of any type.
    Result<Key<Bytes>> raw_key(const char *name) const
    {
        return open_key<Bytes>(name, nullptr);
    }

    // Of keys that all have T's type.
    template <class T>
    Result<Snapshot<T>> snapshot(const Patterns &patterns, Accept accept = Accept::exact,
                                 std::uint32_t flags = 0) const
    {
        if (detail::has_other_layout<T>())
            return detail::other_layout();
        return open_snapshot<T>(patterns, type_text<T>(accept).c_str(), flags);
    }

    // Of the bytes of keys of any types.
    Result<Snapshot<Bytes>> raw_snapshot(const Patterns &patterns, std::uint32_t flags = 0) const
    {
        return open_snapshot<Bytes>(patterns, nullptr, flags);
    }

    // Watches the keys that match, which need not exist yet.
    Result<Watch> watch(const Patterns &patterns, WatchOptions given = {}) const
    {
        snapbus_watch_options options{sizeof options, given.flags, given.spin.count(),
                                      given.interval.count()};
        snapbus_watch *made = nullptr;
        if (int r = snapbus_watch_open(native(), patterns.data(), patterns.size(), &options, &made);
            r < 0)
            return detail::failure(r);
        return Watch(made, native_);
    }

    // Follows every commit of the keys that match, which need not exist yet.
    Result<Feed> feed(const Patterns &patterns, OnGap on_gap, FeedOptions given = {}) const
    {
        snapbus_feed_options options = detail::with_size(snapbus_feed_options{});
        options.flags = given.flags;
        options.from = given.start.from;
        options.bus_id = given.start.position.bus_id;
        options.generation = given.start.position.generation;
        options.spin_ns = given.spin.count();
        snapbus_feed *made = nullptr;
        if (int r = snapbus_feed_open(native(), patterns.data(), patterns.size(), &options, &made);
            r < 0)
            return detail::failure(r);
        return Feed(made, native_, on_gap);
    }

  private:
    explicit Reader(snapbus_reader *made) : native_(made, snapbus_reader_close)
    {
    }

    template <class T> Result<Key<T>> open_key(const char *name, const char *type) const
    {
        snapbus_key *made = nullptr;
        if (int r = snapbus_key_open(native(), name, type, &made); r < 0)
            return detail::failure(r);
        return Key<T>(made, native_);
    }

    template <class T>
    Result<Snapshot<T>> open_snapshot(const Patterns &patterns, const char *type,
                                      std::uint32_t flags) const
    {
        snapbus_snapshot_options options{sizeof options, flags, type};
        snapbus_snapshot *made = nullptr;
        if (int r =
                snapbus_snapshot_open(native(), patterns.data(), patterns.size(), &options, &made);
            r < 0)
            return detail::failure(r);
        return Snapshot<T>(made, native_);
    }

    std::shared_ptr<snapbus_reader> native_;
};

} // namespace snapbus
