#include <iostream>
#include <snapbus.hpp>

using namespace std::chrono_literals;

enum class Mode : std::uint8_t { idle, driving, fault = 9 };
SNAPBUS_ENUM(Mode, idle, driving, fault);

struct Scan {
    std::uint64_t turn;
    std::vector<float> ranges;
};
SNAPBUS_RECORD(Scan, turn, ranges);

int main()
{
    auto writer = snapbus::Writer::open().value();
    auto mode = writer.declare<Mode>("robot/mode").value();
    auto scan = writer.declare<Scan>("robot/scan").value();
    writer.frame().put(mode, Mode::driving).put(scan, {7, {1.5, 2.5}}).commit().value();

    auto reader = snapbus::Reader::open().value();
    auto watch = reader.watch({"robot/*"}).value();
    snapbus::Group both(reader.key<Mode>("robot/mode").value(),
                        reader.key<Scan>("robot/scan").value());
    if (watch.wait(1s).value() && both.refresh().value() && both.get<1>())
        std::cout << both.get<1>()->ranges.size() << " ranges\n";

    auto all = reader.raw_snapshot({"robot/*"}).value();
    all.refresh().value();
    for (auto item : all)
        std::cout << item.key() << " is " << item.type() << "\n";

    if (auto wrong = reader.key<float>("robot/mode"); !wrong)
        std::cout << wrong.error().message << "\n";
}
