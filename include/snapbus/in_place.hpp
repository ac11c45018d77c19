// Values that are written or read where they lie in the bus. Part of snapbus.hpp.
// SPDX-License-Identifier: MIT
#pragma once

#include "type.hpp"

namespace snapbus
{

// The elements of a vector, or the bytes of a string or of Bytes, in memory that it does not own.
template <class E> class View
{
  public:
    View(E *first, std::size_t count) : first_(first), count_(count)
    {
    }

    // The first element.
    E *data() const
    {
        return first_;
    }

    // The number of elements.
    std::size_t size() const
    {
        return count_;
    }

    // The first element.
    E *begin() const
    {
        return first_;
    }

    // The place after the last element.
    E *end() const
    {
        return first_ + count_;
    }

    // An element. The index is not checked.
    E &operator[](std::size_t index) const
    {
        return first_[index];
    }

  private:
    E *first_;
    std::size_t count_;
};

namespace detail
{

// How a T appears in place. A record that varies has no such form.
template <class T> struct InPlace {
    static_assert(!Traits<T>::varies, "only a vector, a string or a type of one size is in place");
    static constexpr bool has_elements = false;
    using Element = T;
};

template <class E> struct InPlace<std::vector<E>> {
    static_assert(!Traits<std::vector<E>>::has_spans, "these elements do not lie in one row");
    static constexpr bool has_elements = true;
    using Element = E;
};

template <> struct InPlace<std::string> {
    static constexpr bool has_elements = true;
    using Element = char;
};

// The result of a function that reads a T in place.
template <class T, class Look> auto look_at(Look &look, const void *value, std::size_t size)
{
    using Element = typename InPlace<T>::Element;
    const auto *first = static_cast<const Element *>(value);
    if constexpr (InPlace<T>::has_elements)
        return look(View<const Element>(first, size / sizeof(Element)));
    else
        return look(*first);
}

} // namespace detail
} // namespace snapbus
