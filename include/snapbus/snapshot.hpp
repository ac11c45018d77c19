// Snapshots, and the items in them. Part of snapbus.hpp.
// SPDX-License-Identifier: MIT
#pragma once

#include <cerrno>
#include <string_view>

#include "codec.hpp"
#include "handle.hpp"
#include "info.hpp"

namespace snapbus
{
namespace detail
{

// A snapshot shares this with its ranges and items.
struct SnapshotState : Handle<snapbus_snapshot, snapbus_snapshot_close> {
    using Handle::Handle;
    std::uint64_t refreshes = 0;
};

} // namespace detail

// A key in a snapshot, which it keeps open. After the next refresh, its calls fail as
// Result::value() does.
template <class T> class Item
{
  public:
    Item() = default;

    Item(const snapbus_item *found, std::shared_ptr<detail::SnapshotState> snapshot)
        : native(found), refreshes_(snapshot->refreshes), snapshot_(std::move(snapshot))
    {
    }

    // The key's name. The view lasts until the next refresh.
    std::string_view key() const
    {
        return present().key;
    }

    // The key's type. The view lasts until the next refresh.
    std::string_view type() const
    {
        return present().type;
    }

    // What is known of the value.
    Info info() const
    {
        return {present().info};
    }

    // Who has committed the value, if that is known.
    std::optional<Identity> writer() const
    {
        return detail::copy_of(present().writer);
    }

    // Copies the value. ENOENT: the key is deleted, or the snapshot has SNAPBUS_NO_VALUES.
    // EBADMSG: its bytes are not valid.
    Result<> read(T &into) const
    {
        const snapbus_item &item = present();
        if (!item.value)
            return Error{ENOENT, "the item has no value"};
        return detail::checked(detail::decode(into, item.value, item.info.size));
    }

    // A copy, or none where read() fails.
    std::optional<T> value() const
    {
        std::optional<T> copy(std::in_place);
        if (!read(*copy))
            copy.reset();
        return copy;
    }

    const snapbus_item *native = nullptr;

  private:
    const snapbus_item &present() const
    {
        if (!snapshot_ || snapshot_->refreshes != refreshes_)
            Result<>(Error{EINVAL, "the item is not from its snapshot's last refresh"}).value();
        return *native;
    }

    std::uint64_t refreshes_ = 0;
    std::shared_ptr<detail::SnapshotState> snapshot_;
};

// An item of a temporary snapshot. A view could outlive both, so it gives copies.
template <class T> struct LoneItem : Item<T> {
    using Item<T>::Item;

    // A copy of the key's name.
    std::string key() const
    {
        return std::string(Item<T>::key());
    }

    // A copy of the key's type.
    std::string type() const
    {
        return std::string(Item<T>::type());
    }
};

// A snapshot's items or changes, for a range-for.
template <class T> struct Items {
    struct End {
    };

    std::shared_ptr<detail::SnapshotState> snapshot;
    const snapbus_item *(*at)(snapbus_snapshot *, std::size_t);
    std::size_t index;

    // The first item, for a range-for.
    Items begin() const
    {
        return *this;
    }

    // The end of a range-for.
    End end() const
    {
        return {};
    }

    // The present item.
    Item<T> operator*() const
    {
        return {at(snapshot->native(), index), snapshot};
    }

    // Goes to the next item.
    void operator++()
    {
        index++;
    }

    // Whether there is a present item.
    bool operator!=(End) const
    {
        return at(snapshot->native(), index) != nullptr;
    }
};

// The keys that match, at one generation. It is empty until its first refresh.
template <class T> class Snapshot
{
  public:
    Snapshot(snapbus_snapshot *made, std::shared_ptr<void> reader)
        : state_(std::make_shared<detail::SnapshotState>(made, std::move(reader)))
    {
    }

    Snapshot(Snapshot &&) noexcept = default;
    Snapshot &operator=(Snapshot &&) noexcept = default;

    // The handle for the C API.
    snapbus_snapshot *native() const &
    {
        return state_->native();
    }
    // The handle for the C API.
    snapbus_snapshot *native() const && = delete; // keep the snapshot in a variable

    // Copies what has changed, and returns the number of changes.
    Result<int> refresh()
    {
        state_->refreshes++;
        return detail::checked_as<int>(snapbus_snapshot_refresh(native()));
    }

    // The place from which a feed goes on after this snapshot.
    Position position() const
    {
        return {snapbus_snapshot_bus_id(native()), snapbus_snapshot_bus_generation(native())};
    }

    // That of the latest change among its keys.
    std::uint64_t generation() const
    {
        return snapbus_snapshot_generation(native());
    }

    // The number of its keys.
    std::size_t size() const
    {
        return snapbus_snapshot_count(native());
    }

    // The item of a key, if the key has a value.
    std::optional<Item<T>> find(const char *key) &
    {
        return find_as<Item<T>>(key);
    }

    // The same for a temporary snapshot.
    std::optional<LoneItem<T>> find(const char *key) &&
    {
        return find_as<LoneItem<T>>(key);
    }

    // A range-for gives its items, in no particular order.
    Items<T> begin()
    {
        return {state_, snapbus_snapshot_item, 0};
    }

    // The end of a range-for.
    typename Items<T>::End end() const
    {
        return {};
    }

    // What the last refresh changed, with deleted keys.
    Items<T> changes()
    {
        return {state_, snapbus_snapshot_change, 0};
    }

  private:
    template <class Found> std::optional<Found> find_as(const char *key)
    {
        if (const snapbus_item *item = snapbus_snapshot_find(native(), key))
            return Found(item, state_);
        return std::nullopt;
    }

    std::shared_ptr<detail::SnapshotState> state_;
};

} // namespace snapbus
