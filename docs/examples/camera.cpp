// Publishes a VGA frame with its sensor's time, and reads it. Neither side copies the frame.
#include <iostream>
#include <snapbus.hpp>

using namespace std::chrono_literals;
using Pixel = std::array<std::uint8_t, 3>;
using Image = std::array<std::array<Pixel, 640>, 480>;

static void expose(Image &image)
{
    for (auto &row : image)
        row.fill({200, 100, 50});
}

static long mean_of_red(const Image &image)
{
    long sum = 0;
    for (const auto &row : image)
        for (const Pixel &pixel : row)
            sum += pixel[0];
    return sum / (640 * 480);
}

int main()
{
    auto writer = snapbus::Writer::open().value();
    auto camera = writer.declare<Image>("camera").value();
    auto exposed = snapbus::Clock::now() - 20ms;
    writer.frame().set_time(exposed).put_in_place(camera, expose).commit().value();

    auto key = snapbus::Reader::open().value().key<Image>("camera").value();
    key.prefault().value();
    snapbus::Info info;
    long red = key.read_in_place(mean_of_red, &info).value();
    std::cout << "red is " << red << ", " << (snapbus::Clock::now() - info.time()) / 1ms
              << " ms old\n";
}
