// The records that tests/bindings passes among the languages.
#pragma once

#include <snapbus.hpp>

enum class Mode : std::int16_t { down = -1, idle, fault = 9 };
SNAPBUS_ENUM(Mode, down, idle, fault);

struct Point {
    float x;
    bool seen;
};
SNAPBUS_RECORD(Point, x, seen);

struct Sample {
    std::uint8_t id;
    alignas(8) std::uint64_t t;
    Mode mode;
    char name[5];
    std::array<Point, 2> corners;
    std::int8_t grid[2][3];
};
SNAPBUS_RECORD(Sample, id, t, mode, name, corners, grid);

struct Cloud {
    alignas(8) std::uint64_t t;
    std::uint8_t id;
    std::vector<std::array<float, 3>> points;
};
SNAPBUS_RECORD(Cloud, t, id, points);
