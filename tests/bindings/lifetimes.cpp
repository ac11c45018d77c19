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

int main()
{
    check_messages();
    check_new_info();
    std::atexit(check_message_at_exit);
}
