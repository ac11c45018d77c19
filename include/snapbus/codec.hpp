// From a C++ value to its bytes on the bus, and back. Part of snapbus.hpp.
// SPDX-License-Identifier: MIT
#pragma once

#include <cerrno>

#include "../snapbus.h"
#include "error.hpp"
#include "type.hpp"

namespace snapbus::detail
{

// Null if T's type is not valid. It is never closed, so destructors can still use it at exit.
template <class T, Accept How = Accept::exact> const snapbus_type *parsed_type()
{
    static const snapbus_type *const type = [] {
        snapbus_type *made = nullptr;
        return snapbus_type_open(type_text<T>(How).c_str(), &made) < 0 ? nullptr : made;
    }();
    return type;
}

// A name in the text from snapbus_type_of() can give a type spans, of which T would know nothing.
template <class T> bool has_other_layout()
{
    if constexpr (has_own_text<T>)
        return parsed_type<T>() &&
               (snapbus_type_layout(parsed_type<T>())->has_spans != 0) != Traits<T>::has_spans;
    else
        return false;
}

inline Error other_layout()
{
    return {EINVAL, "snapbus_type_of() gives another layout: name a record with SNAPBUS_NAME"};
}

// Whether a value's memory is not what the bus is to have.
template <class T>
inline constexpr bool needs_encoding = Traits<T>::varies || Traits<T>::has_padding;

// For a type that varies, and has no spans.
template <class T> constexpr Codec tail_codec()
{
    if constexpr (is_untyped<T> || can_be_tail<T>)
        return Traits<T>::codec;
    else
        return {Traits<T>::whole_size, Traits<T>::encode, Traits<T>::decode};
}

template <class T> std::size_t encoded_size(const T &value)
{
    if constexpr (Traits<T>::has_spans)
        return Part<T>::end_of(std::addressof(value), Part<T>::size);
    else if constexpr (Traits<T>::varies)
        return tail_codec<T>().size(std::addressof(value));
    else
        return Traits<T>::size;
}

template <class T> void encode(const T &value, void *place)
{
    auto *to = static_cast<std::byte *>(place);
    if constexpr (Traits<T>::has_spans) {
        std::size_t end = Part<T>::size;
        std::memset(to, 0, end);
        Part<T>::write(std::addressof(value), to, 0, end);
    } else if constexpr (Traits<T>::varies) {
        tail_codec<T>().encode(std::addressof(value), to);
    } else {
        encode_fixed<T>(std::addressof(value), to);
    }
}

// The bytes are a private copy. Returns 0, or -EBADMSG with the library's message set.
template <class T> int decode(T &value, const void *bytes, std::size_t size)
{
    void *place = std::addressof(value);
    const auto *from = static_cast<const std::byte *>(bytes);
    if constexpr (Traits<T>::has_spans) {
        if (snapbus_type_check(parsed_type<T>(), from, size) < 0)
            return -EBADMSG;
        Part<T>::read(place, from, 0);
    } else if constexpr (Traits<T>::varies) {
        tail_codec<T>().decode(place, from, size);
    } else {
        std::memcpy(place, from, std::min(size, sizeof value));
        mend_bools<T>(place);
    }
    return 0;
}

// The same, for the bytes of another type that T accepts.
template <class T>
int decode_grown(T &value, const char *found, const void *bytes, std::size_t size)
{
    const snapbus_type *type = parsed_type<T, Accept::grown>();
    if constexpr (!Traits<T>::varies) {
        int r = snapbus_type_convert(type, found, bytes, size, std::addressof(value), sizeof value);
        mend_bools<T>(std::addressof(value));
        return std::min(r, 0);
    } else {
        thread_local Bytes buffer;
        int r = 0;
        do {
            buffer.resize(std::max(buffer.size(), static_cast<std::size_t>(r)));
            r = snapbus_type_convert(type, found, bytes, size, buffer.data(), buffer.size());
        } while (r > static_cast<int>(buffer.size()));
        return r < 0 ? r : decode(value, buffer.data(), static_cast<std::size_t>(r));
    }
}

} // namespace snapbus::detail
