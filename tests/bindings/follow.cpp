// Prints each commit on a line, from one bus to the next.
#include "words.hpp"

int main()
{
    snapbus_reader_options options{};
    options.flags = SNAPBUS_FOLLOW;
    auto reader = snapbus::Reader::open(nullptr, options).value();
    for (const auto &event : reader.feed({}, snapbus::OnGap::report).value()) {
        std::printf("%s%s", words_of(event).c_str(), event.ends_commit() ? "\n" : "");
        std::fflush(stdout);
    }
}
