// relay FROM TO: reads the records under FROM, changes each as the others do, and writes them.
#include "sample.hpp"

int main(int, char **argv)
{
    const std::string from = argv[1];
    const std::string to = argv[2];
    auto reader = snapbus::Reader::open().value();
    Sample sample = reader.key<Sample>((from + "/sample").c_str()).value().read().value();
    Cloud cloud = reader.key<Cloud>((from + "/cloud").c_str()).value().read().value();
    sample.t += sample.id;
    sample.mode = sample.mode == Mode::down ? Mode::fault : Mode::down;
    sample.name[0]++;
    sample.corners[1].seen = !sample.corners[1].seen;
    sample.grid[1][0]--;
    cloud.points.push_back({sample.corners[1].x, static_cast<float>(cloud.id), cloud.points[0][2]});

    auto writer = snapbus::Writer::connect().value();
    auto samples = writer.declare<Sample>((to + "/sample").c_str()).value();
    auto clouds = writer.declare<Cloud>((to + "/cloud").c_str()).value();
    writer.frame().put(samples, sample).put(clouds, cloud).commit().value();
    writer.flush().value();
}
