// The adapter for C++.
#include <snapbus.hpp>

extern "C" {
#include "typed.h"
}

using Words = std::array<std::uint64_t, 8>;

static std::optional<snapbus::Slot<Words>> slot;
static std::optional<snapbus::Key<Words>> key;
static std::optional<snapbus::Feed> feed;

void cpp_open_sender(const char *bus)
{
    slot = snapbus::Writer::open(bus).value().declare<Words>("value").value();
}

void cpp_open_receiver(const char *bus)
{
    key = snapbus::Reader::open(bus).value().key<Words>("value").value();
}

void cpp_write_many(std::uint64_t *value, std::uint64_t count)
{
    alignas(64) Words words;
    std::memcpy(words.data(), value, sizeof words);
    while (count--)
        slot->publish(words).value();
}

bool cpp_read_many(std::uint64_t count, std::uint64_t number)
{
    alignas(64) Words words;
    while (count--) {
        key->read(words).value();
        if (words.front() != number || words.back() != number + 7)
            return false;
    }
    return true;
}

void cpp_open_feed(const char *bus)
{
    feed.emplace(snapbus::Reader::open(bus).value().feed({}, snapbus::OnGap::report).value());
}

bool cpp_poll_feed(std::uint64_t *value, std::uint64_t *mended)
{
    snapbus::Result<const snapbus::Event *> next = feed->next(snapbus::Duration::zero());
    if (!next && next.error().code == EAGAIN)
        return false;
    const snapbus::Event *event = next.value();
    if (!event)
        return false;
    if (event->is_of_state()) {
        if (event->ends_commit())
            *mended = event->position().generation;
        return false;
    }
    event->read(*reinterpret_cast<Words *>(value)).value();
    return true;
}
