#include <iostream>
#include <snapbus.hpp>

int main()
{
    auto writer = snapbus::Writer::open().value();
    auto price = writer.declare<double>("price/tea").value();
    price.publish(1.5).value();

    auto reader = snapbus::Reader::open().value();
    auto feed = reader.feed({"price/*"}, snapbus::OnGap::report).value();
    price.publish(2.5).value();
    writer.frame().remove("price/tea").commit().value();

    for (const auto &event : feed) {
        if (event.gap())
            std::cout << "some prices were lost\n";
        if (event.holds<double>())
            std::cout << event.key() << " is " << event.read<double>().value() << "\n";
        if (event.kind() == snapbus::Event::Kind::deletion)
            break;
    }
}
