// Checks that what snapbus.hpp gives outlives the temporaries that it came from.
#include <thread>

#include "check.hpp"

using namespace snapbus;

static bool has(const char *text, const char *part)
{
    return std::strstr(text, part) != nullptr;
}

static void check_messages()
{
    auto first = Reader::open("first");
    const Error &second = Reader::open("second").error();
    const char *third = Reader::open("third").error().message;
    CHECK(has(first.error().message, "first"));
    CHECK(has(second.message, "second"));
    CHECK(has(third, "third"));
    Error of_thread{};
    std::thread([&] { of_thread = Reader::open("fourth").error(); }).join();
    CHECK(has(of_thread.message, "fourth"));
}

// This runs after the thread's own objects are destroyed.
static void check_message_at_exit()
{
    CHECK(has(Reader::open("last").error().message, "last"));
}

static void check_new_info()
{
    alignas(Info) unsigned char memory[sizeof(Info)];
    std::memset(memory, 0xee, sizeof memory);
    CHECK((new (memory) Info)->version == 0);
}

static Snapshot<int> make_snapshot()
{
    auto snapshot = Reader::open().value().snapshot<int>({"k"}).value();
    snapshot.refresh().value();
    return snapshot;
}

static void check_temporaries(Writer &writer)
{
    auto slot = writer.declare<int>("k").value();
    auto &&frame = writer.frame().expect("k", 0).put(slot, 7);
    CHECK(frame.commit());
    std::vector<Item<int>> kept;
    for (const auto &item : make_snapshot().changes())
        kept.push_back(item);
    for (const auto &item : make_snapshot())
        kept.push_back(item);
    kept.push_back(*make_snapshot().find("k"));
    CHECK(kept.size() == 3);
    for (const auto &item : kept) {
        CHECK(item.key() == "k");
        CHECK(item.value() == 7);
    }
    auto name = make_snapshot().find("k")->key();
    CHECK(name == "k");
}

#ifdef __cpp_exceptions
static void check_item_after_refresh(Writer &writer)
{
    auto snapshot = make_snapshot();
    auto item = *snapshot.find("k");
    CHECK(writer.frame().remove("k").commit());
    CHECK(snapshot.refresh().value() == 1);
    CHECK(snapshot.refresh().value() == 0);
    try {
        item.key();
        CHECK(false);
    } catch (const std::system_error &error) {
        CHECK(error.code().value() == EINVAL);
    }
}
#endif

int main()
{
    check_messages();
    check_new_info();
    auto writer = Writer::open().value();
    check_temporaries(writer);
#ifdef __cpp_exceptions
    check_item_after_refresh(writer);
#endif
    std::atexit(check_message_at_exit);
}
