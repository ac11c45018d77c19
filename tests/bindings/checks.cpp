// Checks snapbus.hpp on a bus that it owns. It is built with and without exceptions.
#include <unistd.h>

#include "allocations.hpp"
#include "check.hpp"
#include "sample.hpp"

using namespace snapbus;
using namespace std::chrono_literals;

struct Three {
    std::int32_t a, b, c;
};
SNAPBUS_RECORD(Three, a, b, c);

struct Four {
    std::int32_t a, b, c;
    alignas(8) double d;
};
SNAPBUS_RECORD(Four, a, b, c, d);

static void check_frames(Writer &writer, const Reader &reader)
{
    auto slot = writer.declare<int>("frames").value();
    auto key = reader.key<int>("frames").value();
    {
        Frame dropped = writer.frame();
        dropped.put(slot, 1);
        CHECK(slot.publish(2).error().code == EBUSY);
        CHECK(writer.frame().put(slot, 3).commit().error().code == EBUSY);
    }
    CHECK(writer.frame().commit());
    CHECK(key.read().error().code == ENOENT);
    Frame frame = writer.frame();
    CHECK(frame.expect("frames", 0).put(slot, 4).commit());
    CHECK(frame.put(slot, 5).commit().error().code == EINVAL);
    CHECK(writer.frame().expect("frames", 0).put(slot, 6).commit().error().code == ECANCELED);
    CHECK(writer.frame().put(slot, 7).remove("").commit().error().code == EINVAL);
    auto foreign = Writer::open("other").value().declare<int>("k").value();
    CHECK(writer.frame().put(slot, 8).put(foreign, 8).commit().error().code == EINVAL);
    CHECK(writer.frame().claim("frames").commit());
    CHECK(key.read().value() == 4);
    CHECK(foreign.publish(9));
}

static void check_times(Writer &writer, const Reader &reader)
{
    SlotOptions options;
    options.max_age = 50ms;
    auto slot = writer.declare<std::string>("times", options).value();
    auto key = reader.key<std::string>("times").value();
    Clock::time_point then = Clock::now() - 1s;
    CHECK(writer.frame().set_time(then).put(slot, "old").commit());
    CHECK(slot.publish(""));
    std::string text;
    Info info{};
    CHECK(key.read_at(then + 1ms, text, &info));
    CHECK(text == "old");
    CHECK(info.time() == then);
    CHECK(info.is_stale());
    CHECK(key.read_newer(text, info).value());
    CHECK(text.empty());
    CHECK(!key.read_newer(text, info).value());
    snapbus_cursor cursor{};
    CHECK(key.read_next(cursor, text).value());
    CHECK(text == "old");
    auto watch = reader.watch({"times"}).value();
    CHECK(watch.wait().value() & SNAPBUS_KEYS_CHANGED);
    CHECK(watch.wait(-1ns).value() == 0);
    watch.interrupt();
    CHECK(watch.wait().error().code == EINTR);
}

static void check_growth(Writer &writer, const Reader &reader)
{
    CHECK(writer.declare<Three>("grows").value().publish({1, 2, 3}));
    auto exact = reader.key<Three>("grows").value();
    auto key = reader.key<Three>("grows", Accept::grown).value();
    auto snapshot = reader.snapshot<Three>({"grows"}, Accept::grown).value();
    CHECK(key.read().value().c == 3);
    CHECK(writer.declare<Four>("grows").value().publish({4, 5, 6, 7}));
    CHECK(exact.read().error().code == EPROTOTYPE);
    CHECK(key.read().value().c == 6);
    CHECK(snapshot.refresh().value() == 1);
    CHECK(snapshot.find("grows")->value()->c == 6);
    CHECK(writer.frame().remove("grows").commit());
    CHECK(snapshot.refresh().ok());
    int deleted = 0;
    for (auto item : snapshot.changes())
        deleted += !item.value();
    CHECK(deleted == 1);
}

static void check_groups_and_allocations(Writer &writer, const Reader &reader)
{
    auto clouds = writer.declare<Cloud>("cloud").value();
    auto points = writer.declare<Point>("point").value();
    auto key = reader.key<Cloud>("cloud").value();
    auto absent = reader.key<Point>("absent").value();
    Group first(reader.key<Cloud>("cloud").value(), reader.key<Point>("point").value());
    CHECK(first.refresh().ok());
    CHECK(!first.get<0>());
    auto group = std::move(first);
    Cloud sent{1, 2, {}};
    Cloud got{};
    std::size_t before = 0;
    for (std::size_t length : {1, 500, 0, 3, 500}) {
        if (length == 0)
            before = allocations;
        sent.points.assign(length, {1, 2, static_cast<float>(length)});
        CHECK(writer.frame()
                  .put(clouds, sent)
                  .put(points, {static_cast<float>(length), true})
                  .commit());
        CHECK(clouds.publish(sent));
        CHECK(group.refresh().value() == 2);
        CHECK(group.get<0>()->points == sent.points);
        CHECK(group.get<1>()->x == length);
        CHECK(key.read(got));
        CHECK(got.points == sent.points);
        CHECK(got.id == 2);
        CHECK(!absent.read());
    }
    CHECK(allocations == before);
    CHECK(writer.declare_raw("point", "json").value().publish({std::byte{'1'}}));
    CHECK(group.refresh().error().code == EPROTOTYPE);
    CHECK(!group.get<0>());
    CHECK(reader.raw_key("point").value().read().value() == Bytes{std::byte{'1'}});
}

static void make_bus(const char *bus, int value)
{
    CHECK(Writer::open(bus).value().declare<int>("k").value().publish(value));
}

static void check_new_bus()
{
    make_bus("moves", 1);
    snapbus_reader_options options{};
    options.flags = SNAPBUS_FOLLOW;
    auto follower = Reader::open("moves", options).value().key<int>("k").value();
    auto reader = Reader::open("moves").value();
    auto key = reader.key<int>("k").value();
    Group group(reader.key<int>("k").value());
    snapbus_cursor cursor{};
    int value = 0;
    CHECK(key.read_next(cursor, value).value());
    CHECK(group.refresh().value() == 1);
    CHECK(snapbus_remove("moves") == 0);
    make_bus("moves", 2);
    CHECK(follower.read().value() == 2);
    CHECK(key.read().error().code == ESTALE);
    CHECK(reader.reopen());
    CHECK(key.read_next(cursor, value).value());
    CHECK(value == 2);
    Info last;
    last.version = 1;
    CHECK(key.read_newer(value, last).value());
    CHECK(group.refresh().value() == 1);
    CHECK(*group.get<0>() == 2);
}

static void check_writers()
{
    snapbus_writer_options options{};
    options.name = "pricer";
    auto writer = Writer::open("named", options).value();
    auto reader = Reader::open("named").value();
    auto feed = reader.feed({"k"}, OnGap::fail, {Start::now()}).value();
    CHECK(writer.declare<int>("k").value().publish(1));
    auto snapshot = reader.snapshot<int>({"k"}).value();
    CHECK(snapshot.refresh().value() == 1);
    Item<int> item = *snapshot.find("k");
    CHECK(item.writer().value().name == std::string("pricer"));
    CHECK(reader.writer_of(item.info()).value().user == geteuid());
    CHECK(!reader.writer_of(Info{}));
    CHECK(feed.next().value()->writer().value().name == std::string("pricer"));
}

int main()
{
    CHECK(Reader::open().error().code == ENOENT);
#ifdef __cpp_exceptions
    try {
        Reader::open().value();
        CHECK(false);
    } catch (const std::system_error &error) {
        CHECK(error.code() == std::errc::no_such_file_or_directory);
    }
#endif
    auto writer = Writer::open().value();
    auto reader = Reader::open().value();
    CHECK(reader.status().value().flags == SNAPBUS_ALIVE);
    check_frames(writer, reader);
    check_times(writer, reader);
    check_growth(writer, reader);
    check_new_bus();
    check_writers();
    check_groups_and_allocations(writer, reader);
}
