// Values in place, and the calls beside them. It is compiled with Qt's macros.
#define slots
#define signals public
#define emit
#define forever for (;;)
#include "check.hpp"

using Floats = std::vector<float>;

static void elements_are_filled_and_shortened(snapbus::Writer &writer, snapbus::Reader &reader)
{
    auto slot = writer.declare<Floats>("floats").value();
    auto key = reader.key<Floats>("floats").value();
    auto last = [](snapbus::View<const float> all) { return all[all.size() - 1]; };
    CHECK(key.read_in_place(last).error().code == ENOENT);
    auto fill = [](snapbus::View<float> all) {
        all[0] = 1;
        all[1] = 2;
        return 2;
    };
    CHECK(writer.frame().put_in_place(slot, 1000, fill).commit());
    CHECK(key.read().value() == Floats({1, 2}));
    CHECK(key.read_in_place(last).value() == 2);
    CHECK(writer.frame().put_in_place(slot, SIZE_MAX / 2, fill).commit().error().code == EMSGSIZE);
    CHECK(key.type().value() == "f32[]");
}

static void bytes_and_text_are_in_place(snapbus::Writer &writer, snapbus::Reader &reader)
{
    auto text = writer.declare<std::string>("text").value();
    auto bytes = writer.declare<snapbus::Bytes>("bytes").value();
    auto frame = writer.frame();
    frame.put_in_place(text, 2, [](auto all) { std::fill(all.begin(), all.end(), 'x'); });
    frame.put_in_place(bytes, 1, [](auto all) { all[0] = std::byte{7}; });
    CHECK(frame.commit());
    CHECK(reader.key<std::string>("text").value().read().value() == "xx");
    auto first = [](auto all) { return all[0]; };
    CHECK(reader.raw_key("bytes").value().read_in_place(first).value() == std::byte{7});
}

static void an_overwritten_value_gives_no_result(snapbus::Writer &writer, snapbus::Reader &reader)
{
    auto slot = writer.declare<int>("number").value();
    auto key = reader.key<int>("number").value();
    CHECK(slot.publish(0));
    int laps = 1;
    auto look = [&](const int &value) {
        int seen = value;
        for (int i = 1; laps > 0 && i <= 4; i++)
            CHECK(slot.publish(i));
        laps--;
        return seen;
    };
    CHECK(key.read_in_place(look).value() == 4);
    int value = 0;
    CHECK(key.read_version(4, value));
    CHECK(value == 3);
    CHECK(key.read_version(1, value).error().code == ENODATA);
    laps = 100;
    CHECK(key.read_in_place(look).error().code == EAGAIN);
}

#ifdef __cpp_exceptions
static void a_fill_that_throws_aborts_its_frame(snapbus::Writer &writer, snapbus::Reader &reader)
{
    auto slot = writer.declare<int>("thrown").value();
    auto frame = writer.frame();
    try {
        frame.put_in_place(slot, [](int &) { throw std::exception(); });
    } catch (const std::exception &) {
        CHECK(frame.commit().error().code == EINVAL);
    }
    CHECK(writer.frame().commit());
    CHECK(reader.key<int>("thrown").value().read().error().code == ENOENT);
    CHECK(slot.publish(0));
    auto look = [&](const int &value) {
        if (value == 4)
            return 4;
        for (int i = 1; i <= 4; i++)
            CHECK(slot.publish(i));
        throw std::exception();
    };
    CHECK(reader.key<int>("thrown").value().read_in_place(look).value() == 4);
}
#endif

int main()
{
    auto writer = snapbus::Writer::open().value();
    auto reader = snapbus::Reader::open().value();
    elements_are_filled_and_shortened(writer, reader);
    bytes_and_text_are_in_place(writer, reader);
    an_overwritten_value_gives_no_result(writer, reader);
#ifdef __cpp_exceptions
    a_fill_that_throws_aborts_its_frame(writer, reader);
#endif
    CHECK(reader.status().value().keys >= 4);
    CHECK(!writer.is_watched("text").value());
    auto watch = reader.watch({"text"}).value();
    CHECK(watch.wait(snapbus::unlimited).value() == SNAPBUS_KEYS_CHANGED);
    auto snapshot = reader.raw_snapshot({"text"}).value();
    CHECK(snapshot.refresh().ok());
    CHECK(snapshot.position().generation == reader.status().value().generation);
    CHECK(snapbus::Writer::remove().error().code == EBUSY);
}
