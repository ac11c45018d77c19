#include "messages.h"

#include <snapbus.hpp>

#if __has_include("joint_state.pb.h")
#include "joint_state.pb.h"

namespace
{

constexpr std::size_t joints = 12;

struct Time {
    std::int32_t sec;
    std::uint32_t nanosec;
};
SNAPBUS_RECORD(Time, sec, nanosec);

struct Header {
    Time stamp;
    std::string frame_id;
};
SNAPBUS_RECORD(Header, stamp, frame_id);

struct JointState {
    Header header;
    std::vector<std::string> name;
    std::vector<double> position, velocity, effort;
};
SNAPBUS_RECORD(JointState, header, name, position, velocity, effort);
SNAPBUS_NAME(JointState, "sensor_msgs/msg/JointState");

JointState make_sample()
{
    JointState made{{{1, 0}, "base_link"}, {}, {}, {}, {}};
    for (std::size_t i = 0; i < joints; i++) {
        made.name.push_back("arm_joint_" + std::to_string(i));
        made.position.push_back(0.1 * static_cast<double>(i));
    }
    made.velocity = made.effort = made.position;
    return made;
}

proto::JointState to_protobuf(const JointState &sample)
{
    proto::JointState made;
    made.mutable_header()->set_sec(sample.header.stamp.sec);
    made.mutable_header()->set_frame_id(sample.header.frame_id);
    made.mutable_name()->Add(sample.name.begin(), sample.name.end());
    made.mutable_position()->Add(sample.position.begin(), sample.position.end());
    made.mutable_velocity()->Add(sample.velocity.begin(), sample.velocity.end());
    made.mutable_effort()->Add(sample.effort.begin(), sample.effort.end());
    return made;
}

} // namespace

// Both check each message's number and last effort, and all of a batch's last message.
bool pass_through_snapbus(const char *bus, std::uint32_t first, std::uint32_t count)
{
    static auto writer = snapbus::Writer::open(bus).value();
    static auto slot = writer.declare<JointState>("joints").value();
    static auto key = snapbus::Reader::open(bus).value().key<JointState>("joints").value();
    static JointState sent = make_sample();
    static JointState got;
    for (std::uint32_t number = first; number < first + count; number++) {
        sent.header.stamp.nanosec = number;
        sent.effort.back() = number;
        if (!slot.publish(sent) || !key.read(got) || got.header.stamp.nanosec != number ||
            got.effort.back() != number)
            return false;
    }
    return got.name == sent.name && got.position == sent.position && got.effort == sent.effort;
}

// The messages and the buffer are used again, so that nothing is allocated.
bool pass_through_protobuf(const char *, std::uint32_t first, std::uint32_t count)
{
    static proto::JointState sent = to_protobuf(make_sample());
    static proto::JointState got;
    static std::uint8_t buffer[4096];
    for (std::uint32_t number = first; number < first + count; number++) {
        sent.mutable_header()->set_nanosec(number);
        sent.set_effort(joints - 1, number);
        auto size = static_cast<int>(sent.ByteSizeLong());
        sent.SerializeWithCachedSizesToArray(buffer);
        if (!got.ParseFromArray(buffer, size) || got.header().nanosec() != number ||
            got.effort(joints - 1) != number)
            return false;
    }
    return std::equal(got.name().begin(), got.name().end(), sent.name().begin()) &&
           std::equal(got.position().begin(), got.position().end(), sent.position().begin()) &&
           std::equal(got.effort().begin(), got.effort().end(), sent.effort().begin());
}
#endif
