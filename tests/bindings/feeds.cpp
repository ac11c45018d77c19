// Checks the feeds of snapbus.hpp, each on a bus of its own. It is built with and without
// exceptions.
#include <poll.h>
#include <thread>

#include "allocations.hpp"
#include "check.hpp"
#include "sample.hpp"
#include "words.hpp"

using namespace snapbus;
using namespace std::chrono_literals;

struct Head {
    float x;
};
SNAPBUS_RECORD(Head, x);

struct Bus {
    Writer writer;
    Reader reader;

    explicit Bus(const char *name, std::uint64_t log_size = 0)
        : writer(own(name, log_size)), reader(Reader::open(name).value())
    {
    }

    static Writer own(const char *name, std::uint64_t log_size)
    {
        snapbus_writer_options options{};
        options.log_size = log_size;
        return Writer::open(name, options).value();
    }

    template <class T> void put(const char *key, const T &value)
    {
        CHECK(writer.declare<T>(key).value().publish(value));
    }

    Feed feed(Start start = {}, OnGap on_gap = OnGap::report, std::uint32_t flags = 0) const
    {
        return reader.feed({"k/*"}, on_gap, {start, flags}).value();
    }
};

static std::string drain(Feed &feed)
{
    std::string words;
    while (const Event *event = feed.next(0s).value())
        words += words_of(*event);
    return words;
}

static std::string drain(Feed &&feed)
{
    return drain(feed);
}

static void check_state_and_changes()
{
    Bus bus("changes");
    bus.put("k/a", 1);
    Feed feed = bus.feed();
    CHECK(feed.is_connected());
    CHECK(!feed.position());
    bus.put("k/a", 2);
    auto slot = bus.writer.declare<int>("k/b").value();
    CHECK(bus.writer.frame().remove("k/a").put(slot, 3).commit());
    bus.put("k/b", 4.0);
    CHECK(drain(feed) == "state k/a=1 |k/a=2 |-k/a k/b=3 |retyped k/b=f64 |");
    CHECK(feed.position()->generation == 4);
    CHECK(feed.position()->bus_id == bus.reader.status().value().bus_id);
}

static void check_starts()
{
    Bus bus("starts");
    bus.put("k/a", 1);
    Feed first = bus.feed();
    drain(first);
    bus.put("k/a", 2);
    Feed now = bus.feed(Start::now());
    bus.put("k/a", 3);
    CHECK(drain(now) == "k/a=3 |");
    CHECK(drain(bus.feed(Start::after(*first.position()))) == "k/a=2 |k/a=3 |");
    CHECK(drain(bus.feed(Start::oldest())) == "k/a=1 |k/a=2 |k/a=3 |");
    CHECK(drain(bus.feed(Start::state())) == "state k/a=3 |");
}

static void check_types()
{
    Bus bus("types");
    Feed feed = bus.feed(Start::now());
    bus.put("k/mode", Mode::fault);
    const Event &event = *feed.next().value();
    CHECK(event.read<Mode>().value() == Mode::fault);
    CHECK(event.read<std::int16_t>().error().code == EPROTOTYPE);
    CHECK(event.time() == event.info().time());
    bus.put("k/point", Point{1.5, true});
    CHECK(feed.next().ok());
    CHECK(!event.holds<Head>());
    CHECK(event.read<Head>(Accept::grown).value().x == 1.5);
    CHECK(event.holds<Point>(Accept::grown));
    CHECK(bus.writer.frame().remove("k/point").commit());
    CHECK(feed.next().ok());
    CHECK(event.read<Point>().error().code == ENOENT);
    CHECK(!feed.next(0s).value());
    CHECK(event.key().empty());
}

static void check_kept_type()
{
    Bus bus("kept");
    bus.put("k/a", 1);
    SlotOptions options;
    options.flags = SNAPBUS_KEEP_TYPE;
    auto slot = bus.writer.declare<double>("k/a", options);
    CHECK((slot ? slot.value().publish(2).error() : slot.error()).code == EPROTOTYPE);
}

static void check_gaps()
{
    Bus bus("gaps", 4096);
    CHECK(bus.reader.status().value().log_size == 4096);
    Feed reports = bus.feed(Start::now());
    Feed fails = bus.feed(Start::now(), OnGap::fail);
    for (int value = 1; value <= 200; value++)
        bus.put("k/a", value);
    CHECK(drain(reports) == "gap(1-200) k/a=200 |");
    CHECK(fails.next().error().code == ENODATA);
    CHECK(drain(fails) == "k/a=200 |");
#ifdef __cpp_exceptions
    try {
        for (const auto &event : bus.feed(Start::after({0, 1}), OnGap::fail))
            CHECK(event.gap() && false);
        CHECK(false);
    } catch (const std::system_error &error) {
        CHECK(error.code().value() == ENODATA);
    }
#endif
}

static void check_lost_value_ends_its_commit()
{
    Bus bus("lost", 4096);
    for (int round = 0; round < 6; round++)
        bus.put("k/a", std::string(2000, 'x'));
    Feed feed = bus.feed(Start::oldest());
    const Event &event = *feed.next(0s).value();
    CHECK(event.gap());
    CHECK(event.key() == "k/a");
    CHECK(event.ends_commit());
}

static void check_position_on_quiet_keys()
{
    Bus bus("quiet", 4096);
    Feed feed = bus.feed(Start::now());
    for (int value = 1; value <= 200; value++) {
        bus.put("other", value);
        CHECK(drain(feed).empty());
    }
    bus.put("k/a", 1);
    CHECK(drain(bus.feed(Start::after(*feed.position()))) == "k/a=1 |");
}

static void check_interrupt_before_waiting_commits()
{
    Bus bus("waiting");
    Feed feed = bus.feed(Start::now());
    bus.put("k/a", 1);
    feed.interrupt();
    CHECK(feed.next().error().code == EINTR);
    CHECK(drain(feed) == "k/a=1 |");
}

static void check_lazy_reader_after_its_bus_has_appeared()
{
    snapbus_reader_options options{};
    options.flags = SNAPBUS_LAZY;
    Reader stays = Reader::open("lazy", options).value();
    options.flags |= SNAPBUS_FOLLOW;
    Reader follows = Reader::open("lazy", options).value();
    Bus bus("lazy");
    bus.put("k/a", 1);
    CHECK(stays.feed({}, OnGap::fail).error().code == ESTALE);
    CHECK(drain(follows.feed({}, OnGap::fail).value()) == "state k/a=1 |");
}

static void check_range_and_interrupt()
{
    Bus bus("range");
    Feed feed = bus.feed(Start::now());
    for (int value = 1; value <= 3; value++)
        bus.put("k/a", value);
    for (const auto &event : feed) {
        if (event.read<int>().value() == 1)
            break;
    }
    std::thread other([&] { feed.interrupt(); });
    std::string words;
    for (const auto &event : feed)
        words += words_of(event);
    other.join();
    CHECK(words + drain(feed) == "k/a=2 |k/a=3 |");
    feed.interrupt();
    CHECK(feed.next().error().code == EINTR);
}

static void check_descriptor()
{
    Bus bus("polls");
    Feed feed = bus.feed(Start::now(), OnGap::fail, SNAPBUS_POLLABLE);
    CHECK(drain(feed).empty());
    bus.put("k/a", 1);
    pollfd readable{feed.fd(), POLLIN, 0};
    CHECK(poll(&readable, 1, 60000) == 1);
    CHECK(drain(feed) == "k/a=1 |");
}

static void check_feed_that_outlives_its_reader_and_writer()
{
    Bus("outlives").put("k/a", 1);
    Feed feed = Bus("outlives").feed();
    Feed moved = std::move(feed);
    CHECK(drain(moved) == "state k/a=1 |");
}

static void check_allocations()
{
    Bus bus("allocations");
    Feed feed = bus.feed(Start::now());
    auto slot = bus.writer.declare<Cloud>("k/cloud").value();
    Cloud sent{1, 2, {{3, 4, 5}}};
    Cloud got{};
    for (int round = 0; round < 3; round++) {
        std::size_t before = allocations;
        CHECK(slot.publish(sent));
        CHECK(feed.begin().event->read(got));
        CHECK(got.points == sent.points);
        CHECK(!feed.next(0s).value());
        CHECK(round == 0 || allocations == before);
    }
}

int main()
{
    check_state_and_changes();
    check_starts();
    check_types();
    check_kept_type();
    check_gaps();
    check_lost_value_ends_its_commit();
    check_position_on_quiet_keys();
    check_interrupt_before_waiting_commits();
    check_lazy_reader_after_its_bus_has_appeared();
    check_range_and_interrupt();
    check_descriptor();
    check_feed_that_outlives_its_reader_and_writer();
    check_allocations();
}
