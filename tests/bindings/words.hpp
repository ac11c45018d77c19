// A feed's events as words that a test can compare.
#pragma once

#include <snapbus.hpp>

inline std::string words_of_change(const snapbus::Event &event)
{
    std::string key(event.key());
    if (auto gap = event.gap())
        return "gap(" + std::to_string(gap->first_generation) + "-" +
               std::to_string(gap->last_generation) + ")";
    if (event.kind() == snapbus::Event::Kind::state)
        return "state";
    if (event.kind() == snapbus::Event::Kind::deletion)
        return "-" + key;
    if (event.holds<int>())
        return key + "=" + std::to_string(event.read<int>().value());
    return key + "=" + std::string(event.type());
}

inline std::string words_of(const snapbus::Event &event)
{
    std::string words = event.is_retyped() ? "retyped " : "";
    return words + words_of_change(event) + (event.ends_commit() ? " |" : " ");
}
