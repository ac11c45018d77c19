// Checks the bytes that snapbus.hpp makes of values, and the values that it makes of bytes.
#include "check.hpp"

using namespace snapbus;

// It has padding in the middle and at the end.
struct Cell {
    std::uint8_t kind;
    std::uint32_t range;
    bool seen;
};
SNAPBUS_RECORD(Cell, kind, range, seen);

// Only its elements have padding.
struct Row {
    Cell cells[2];
};
SNAPBUS_RECORD(Row, cells);

struct Grid {
    Row first;
    std::uint8_t id;
    std::vector<Row> rows;
};
SNAPBUS_RECORD(Grid, first, id, rows);

struct Dense {
    std::uint32_t time;
    float position[2];
};
SNAPBUS_RECORD(Dense, time, position);
static_assert(!detail::needs_encoding<std::array<Dense, 2>>, "it is published in one copy");

static void fill(Cell &cell)
{
    std::memset(&cell, 0xee, sizeof cell);
    cell.kind = 1;
    cell.range = 0x02020202;
    cell.seen = true;
}

static void fill(Row &row)
{
    for (Cell &cell : row.cells)
        fill(cell);
}

static Bytes cells(int count, Bytes bytes = {})
{
    for (int i = 0; i < count; i++)
        for (int byte : {1, 0, 0, 0, 2, 2, 2, 2, 1, 0, 0, 0})
            bytes.push_back(static_cast<std::byte>(byte));
    return bytes;
}

// Each cell of the slot has held other bytes before, so padding that is skipped shows too.
template <class T> static void check_bytes(Writer &writer, const T &value, const Bytes &expected)
{
    auto slot = writer.declare<T>("k").value();
    auto raw = writer.declare_raw("k", type_text<T>().c_str()).value();
    auto key = Reader::open().value().raw_key("k").value();
    auto soil = [&] {
        for (int i = 0; i < 8; i++)
            CHECK(raw.publish(Bytes(expected.size(), std::byte{0xdd})));
    };
    soil();
    CHECK(slot.publish(value));
    CHECK(key.read().value() == expected);
    soil();
    CHECK(writer.frame().put(slot, value).commit());
    CHECK(key.read().value() == expected);
}

static void check_padding(Writer &writer)
{
    std::array<Row, 3> rows;
    for (Row &row : rows)
        fill(row);
    check_bytes(writer, rows[0].cells[0], cells(1));
    check_bytes(writer, rows[0].cells, cells(2));
    check_bytes(writer, rows[0], cells(2));
    check_bytes(writer, rows, cells(6));

    Grid grid;
    fill(grid.first);
    grid.id = 9;
    grid.rows.resize(2);
    for (Row &row : grid.rows)
        fill(row);
    check_bytes(writer, grid.rows, cells(4));
    Bytes head = cells(2);
    head.insert(head.end(), {std::byte{9}, {}, {}, {}});
    check_bytes(writer, grid, cells(4, head));
}

static bool is_true(const bool &flag)
{
    return *reinterpret_cast<const unsigned char *>(&flag) == 1;
}

static void check_bools(Writer &writer)
{
    auto put = [&](const char *key, const std::string &type, std::size_t size) {
        CHECK(writer.declare_raw(key, type.c_str()).value().publish(Bytes(size, std::byte{2})));
    };
    put("row", type_text<Row>(), sizeof(Row));
    put("grid", type_text<Grid>(), 2 * sizeof(Row) + 4);
    auto reader = Reader::open().value();
    Row row{};
    CHECK(reader.key<Row>("row").value().read(row));
    CHECK(is_true(row.cells[1].seen));
    CHECK(row.cells[1].kind == 2);
    Group group(reader.key<Row>("row").value(), reader.key<Grid>("grid").value());
    CHECK(group.refresh().value() == 2);
    CHECK(is_true(group.get<0>()->cells[1].seen));
    CHECK(is_true(group.get<1>()->first.cells[1].seen));
    CHECK(is_true(group.get<1>()->rows.at(0).cells[1].seen));
    auto snapshot = reader.snapshot<Row>({"row"}).value();
    CHECK(snapshot.refresh().value() == 1);
    CHECK(is_true(snapshot.find("row")->value()->cells[1].seen));
}

// The macros mean the same whatever names stand around them.
namespace crowded
{
namespace std
{
}
namespace snapbus
{
}

enum class Whole : ::std::uint8_t { Whole = 3 };
SNAPBUS_ENUM(Whole, Whole);

struct Field {
    static constexpr int size = 1000;
    Whole detail;
    ::std::uint8_t T;

    void operator&() const = delete;
};
SNAPBUS_RECORD(Field, detail, T);
} // namespace crowded

static void check_names(Writer &writer)
{
    using crowded::Field;
    CHECK(type_text<Field>() == "{detail:u8(Whole=3),T:u8}");
    check_bytes(writer, Field{crowded::Whole::Whole, 4}, {std::byte{3}, std::byte{4}});
    CHECK(Reader::open().value().key<Field>("k").value().read().value().T == 4);
}

int main()
{
    auto writer = Writer::open().value();
    check_padding(writer);
    check_bools(writer);
    check_names(writer);
}
