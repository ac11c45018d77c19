#include <snapbus.hpp>

struct Pose {
    double x, y;
};
SNAPBUS_RECORD(Pose, x, y);

int main()
{
    auto writer = snapbus::Writer::open().value();
    auto pose = writer.declare<Pose>("robot/pose").value();
    pose.publish({1.5, 2.0}).value();
}
