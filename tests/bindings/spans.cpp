// Strings and vectors anywhere in a record.
#include "allocations.hpp"
#include "check.hpp"

using namespace snapbus;

struct Header {
    std::int64_t stamp;
    std::string frame;
};
SNAPBUS_RECORD(Header, stamp, frame);

struct Joints {
    Header header;
    std::vector<std::string> name;
    std::vector<bool> is_on;
    std::vector<double> position;
};
SNAPBUS_RECORD(Joints, header, name, is_on, position);
SNAPBUS_NAME(Joints, "robot/Joints");

struct NewHeader {
    std::string frame;
    bool is_valid;
    std::int64_t stamp;
};
SNAPBUS_RECORD(NewHeader, frame, is_valid, stamp);

struct NewJoints {
    std::vector<double> position;
    std::array<std::string, 2> notes;
    NewHeader header;
    std::vector<std::string> name;
    std::vector<bool> is_on;
};
SNAPBUS_RECORD(NewJoints, position, notes, header, name, is_on);

struct Cloud {
    std::vector<float> points;
};
SNAPBUS_RECORD(Cloud, points);

inline const char *snapbus_type_of(const Cloud *)
{
    return "robot/Cloud{points:f32[]}";
}

static Joints sample()
{
    return {{7, std::string(40, 'f')},
            {std::string(30, 'n'), "", "hip"},
            {true, false, true},
            {1.5, -2}};
}

static bool is_sample(const Joints &joints)
{
    return joints.header.stamp == 7 && joints.header.frame == sample().header.frame &&
           joints.name == sample().name && joints.position == sample().position &&
           joints.is_on == sample().is_on;
}

int main()
{
    auto writer = Writer::open().value();
    auto reader = Reader::open().value();
    auto feed = reader.feed({"k"}, OnGap::fail, {Start::now()}).value();
    auto key = reader.key<Joints>("k", Accept::grown).value();
    auto slot = writer.declare<Joints>("k").value();
    Joints joints = sample();
    slot.publish(joints).value();
    CHECK(is_sample(key.read().value()));

    NewJoints grown{
        joints.position, {"a", "b"}, {joints.header.frame, true, 7}, joints.name, joints.is_on};
    auto new_slot = writer.declare<NewJoints>("k").value();
    new_slot.publish(grown).value();
    joints = {};
    key.read(joints).value();
    CHECK(is_sample(joints));
    auto before = allocations;
    new_slot.publish(grown).value();
    key.read(joints).value();
    CHECK(allocations == before);

    int puts = 0;
    while (const Event *event = feed.next(Duration{}).value()) {
        if (event->kind() != Event::Kind::put)
            continue;
        CHECK(event->holds<Joints>() == (puts++ == 0));
        CHECK(is_sample(event->read<Joints>(Accept::grown).value()));
    }
    CHECK(puts == 3);

    CHECK(writer.declare<Cloud>("cloud").error().code == EINVAL);
    CHECK(reader.key<Cloud>("cloud").error().code == EINVAL);

    // Through C, which does not look at the bytes.
    Bytes bad(64, std::byte{0xff});
    CHECK(snapbus_publish(slot.native(), bad.data(), bad.size()) == 0);
    CHECK(key.read().error().code == EBADMSG);
    Group<Joints> group(reader.key<Joints>("k").value());
    for (int i = 0; i < 2; i++)
        CHECK(group.refresh().error().code == EBADMSG && !group.get<0>());
    auto snapshot = reader.snapshot<Joints>({"k"}).value();
    snapshot.refresh().value();
    CHECK(std::strstr(snapshot.find("k")->read(joints).error().message, "header.frame"));
}
