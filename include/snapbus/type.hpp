// The type on the bus of a C++ type, and the bytes of its fixed parts. Part of snapbus.hpp.
// SPDX-License-Identifier: MIT
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <initializer_list>
#include <memory>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

// Put these after the struct or enum, in its namespace. Name every field, in order; up to 500.
// They stand among the user's names, so each name in them starts with "::" or with "snapbus_".
#define SNAPBUS_RECORD(T, ...)                                                                     \
    [[maybe_unused]] constexpr auto snapbus_fields(const T *)                                      \
    {                                                                                              \
        using snapbus_self = T;                                                                    \
        return ::snapbus::detail::list_of<::snapbus::detail::Field>(                               \
            {SNAPBUS_EACH(SNAPBUS_FIELD, __VA_ARGS__)});                                           \
    }                                                                                              \
    [[maybe_unused]] inline void snapbus_names_every_field(const T &snapbus_whole)                 \
    {                                                                                              \
        [[maybe_unused]] const auto &[__VA_ARGS__] = snapbus_whole;                                \
    }                                                                                              \
    static_assert(::snapbus::detail::has_bus_layout<T>(),                                          \
                  "the layout of " #T " is not the bus's: see the order, packing and alignment")

// Gives a record a name on the bus, such as "geometry/Pose". Put it right after SNAPBUS_RECORD.
#define SNAPBUS_NAME(T, name)                                                                      \
    [[maybe_unused]] constexpr const char *snapbus_name(const T *)                                 \
    {                                                                                              \
        return name;                                                                               \
    }                                                                                              \
    static_assert(::std::is_class_v<T>, #T " is no record")

#define SNAPBUS_ENUM(T, ...)                                                                       \
    [[maybe_unused]] constexpr auto snapbus_enumerators(const T *)                                 \
    {                                                                                              \
        using snapbus_self = T;                                                                    \
        return ::snapbus::detail::list_of<::snapbus::detail::Enumerator>(                          \
            {SNAPBUS_EACH(SNAPBUS_ENUMERATOR, __VA_ARGS__)});                                      \
    }                                                                                              \
    static_assert(::std::is_enum_v<T>, #T " is no enum")

#define SNAPBUS_FIELD(x)                                                                           \
    ::snapbus::detail::field_of<decltype(snapbus_self::x)>(#x, offsetof(snapbus_self, x)),
#define SNAPBUS_ENUMERATOR(x) {#x, static_cast<long long>(snapbus_self::x)},

// Applies `f` to each argument. A macro cannot call itself, so two take turns, one for each scan
// of the text, until the next argument is "()".
#define SNAPBUS_EACH(f, ...) SNAPBUS_SCAN_256(SNAPBUS_SCAN_256(SNAPBUS_ODD(f, __VA_ARGS__, (), 0)))
#define SNAPBUS_ODD(f, x, y, ...) f(x) SNAPBUS_UNLESS_END(y, SNAPBUS_EVEN)(f, y, __VA_ARGS__)
#define SNAPBUS_EVEN(f, x, y, ...) f(x) SNAPBUS_UNLESS_END(y, SNAPBUS_ODD)(f, y, __VA_ARGS__)
#define SNAPBUS_UNLESS_END(y, next) SNAPBUS_CHOOSE(SNAPBUS_AT_END y, next, 0)
#define SNAPBUS_AT_END() 0, SNAPBUS_DROP
#define SNAPBUS_CHOOSE(...) SNAPBUS_SECOND_LATER(__VA_ARGS__)
#define SNAPBUS_SECOND_LATER(first, second, ...) second SNAPBUS_NOTHING
#define SNAPBUS_NOTHING
#define SNAPBUS_DROP(...)
#define SNAPBUS_SCAN(...) __VA_ARGS__
#define SNAPBUS_SCAN_4(...) SNAPBUS_SCAN(SNAPBUS_SCAN(SNAPBUS_SCAN(SNAPBUS_SCAN(__VA_ARGS__))))
#define SNAPBUS_SCAN_16(...)                                                                       \
    SNAPBUS_SCAN_4(SNAPBUS_SCAN_4(SNAPBUS_SCAN_4(SNAPBUS_SCAN_4(__VA_ARGS__))))
#define SNAPBUS_SCAN_64(...)                                                                       \
    SNAPBUS_SCAN_16(SNAPBUS_SCAN_16(SNAPBUS_SCAN_16(SNAPBUS_SCAN_16(__VA_ARGS__))))
#define SNAPBUS_SCAN_256(...)                                                                      \
    SNAPBUS_SCAN_64(SNAPBUS_SCAN_64(SNAPBUS_SCAN_64(SNAPBUS_SCAN_64(__VA_ARGS__))))

namespace snapbus
{

// Bytes, as a value.
using Bytes = std::vector<std::byte>;

namespace detail
{

// Each specialization has:
//   size, align         on the bus; the size is without the elements of an array that varies
//   varies
//   is_named            whether it has a record with a name, at any depth
//   has_spans           as a whole type; if so, it comes and goes as a Part, and `size` is unused
//   has_padding         at any depth; if so, encode_parts() writes the first `size` bytes
//   has_bool            at any depth; if so, mend_parts() mends those in the first `size` bytes
//   element(), lengths  the two halves of the type's text: "f32" and "[2][3]"
template <class T, class = void> struct Traits {
    static_assert(!sizeof(T),
                  "snapbus does not know this type: add SNAPBUS_RECORD or SNAPBUS_ENUM");
};

template <class T> std::string text_of()
{
    return Traits<T>::element() + Traits<T>::lengths();
}

// Writes a value that does not vary, with zeros for its padding.
template <class T> void encode_fixed(const void *value, std::byte *to)
{
    if constexpr (Traits<T>::has_padding)
        Traits<T>::encode_parts(static_cast<const std::byte *>(value), to);
    else
        std::memcpy(to, value, Traits<T>::size);
}

template <class E> void encode_elements(const void *first, std::size_t count, std::byte *to)
{
    if constexpr (Traits<E>::has_padding) {
        for (std::size_t at = 0; at < count * sizeof(E); at += sizeof(E))
            encode_fixed<E>(static_cast<const std::byte *>(first) + at, to + at);
    } else if (count) {
        std::memcpy(to, first, count * sizeof(E));
    }
}

// Another language can write any byte for a bool, and C++ allows only 0 and 1.
template <class T> void mend_bools([[maybe_unused]] void *value)
{
    [[maybe_unused]] auto *bytes = static_cast<std::byte *>(value);
    if constexpr (std::is_same_v<T, bool>)
        *bytes = static_cast<std::byte>(*bytes != std::byte{0});
    else if constexpr (Traits<T>::has_bool)
        Traits<T>::mend_parts(bytes);
}

template <class E> void mend_elements(void *first, std::size_t count)
{
    for (std::size_t i = 0; Traits<E>::has_bool && i < count; i++)
        mend_bools<E>(static_cast<std::byte *>(first) + i * sizeof(E));
}

template <std::size_t Size, bool IsBool = false> struct Scalar {
    static_assert(Size <= 8, "the bus has no number of this size");
    static constexpr std::size_t size = Size;
    static constexpr std::size_t align = Size;
    static constexpr bool varies = false;
    static constexpr bool is_named = false;
    static constexpr bool has_spans = false;
    static constexpr bool has_padding = false;
    static constexpr bool has_bool = IsBool;

    static std::string lengths()
    {
        return "";
    }
};

template <class T>
struct Traits<T, std::enable_if_t<std::is_arithmetic_v<T>>>
    : Scalar<sizeof(T), std::is_same_v<T, bool>> {
    static std::string element()
    {
        if (std::is_same_v<T, bool>)
            return "bool";
        if (std::is_same_v<T, char>)
            return "char";
        const char *integer = std::is_signed_v<T> ? "i" : "u";
        return (std::is_floating_point_v<T> ? "f" : integer) + std::to_string(8 * sizeof(T));
    }
};

struct Enumerator {
    const char *name;
    long long value;
};

template <class T, class = void> inline constexpr bool has_enumerators = false;
template <class T>
inline constexpr bool
    has_enumerators<T, std::void_t<decltype(snapbus_enumerators(std::declval<const T *>()))>> =
        true;

template <class T> struct Traits<T, std::enable_if_t<has_enumerators<T>>> : Scalar<sizeof(T)> {
    static std::string element()
    {
        std::string text = text_of<std::underlying_type_t<T>>() + "(";
        for (const Enumerator &one : snapbus_enumerators(static_cast<const T *>(nullptr)))
            text += one.name + ("=" + std::to_string(one.value)) + ",";
        text.back() = ')';
        return text;
    }
};

// A count of 0 varies.
template <class E, std::size_t Count> struct Array {
    static constexpr std::size_t size = Count * Traits<E>::size;
    static constexpr std::size_t align = Traits<E>::align;
    static constexpr bool varies = Count == 0 || Traits<E>::varies;
    static constexpr bool is_named = Traits<E>::is_named;
    static constexpr bool has_spans = Traits<E>::varies || (varies && is_named);
    static constexpr bool has_padding = Traits<E>::has_padding;
    static constexpr bool has_bool = Traits<E>::has_bool;

    static void mend_parts(std::byte *value)
    {
        mend_elements<E>(value, Count);
    }

    static void encode_parts(const std::byte *value, std::byte *to)
    {
        encode_elements<E>(value, Count, to);
    }

    static std::string element()
    {
        return Traits<E>::element();
    }

    static std::string lengths()
    {
        return "[" + (Count ? std::to_string(Count) : "") + "]" + Traits<E>::lengths();
    }
};

template <class E, std::size_t Count> struct Traits<E[Count]> : Array<E, Count> {
};
template <class E, std::size_t Count> struct Traits<std::array<E, Count>> : Array<E, Count> {
};

// How the bytes come and go of a value whose one part that varies is at its end.
struct Codec {
    std::size_t (*size)(const void *value);
    void (*encode)(const void *value, std::byte *to);
    void (*decode)(void *value, const std::byte *from, std::size_t size);
};

template <class Container, class E, bool = Traits<E>::varies> struct Elements {
    static constexpr Codec codec{};
};

template <class Container, class E> struct Elements<Container, E, false> {
    static constexpr std::size_t step = sizeof(E);

    static std::size_t size(const void *value)
    {
        return static_cast<const Container *>(value)->size() * step;
    }

    static void encode(const void *value, std::byte *to)
    {
        const auto *all = static_cast<const Container *>(value);
        encode_elements<E>(all->data(), all->size(), to);
    }

    static void decode(void *value, const std::byte *from, std::size_t count)
    {
        auto *all = static_cast<Container *>(value);
        all->resize(count / step);
        if (size(value))
            std::memcpy(static_cast<void *>(all->data()), from, size(value));
        mend_elements<E>(all->data(), all->size());
    }

    static constexpr Codec codec{size, encode, decode};
};

// It holds bits, and the bus has a byte for each.
template <> struct Elements<std::vector<bool>, bool, false> {
    static std::size_t size(const void *value)
    {
        return static_cast<const std::vector<bool> *>(value)->size();
    }

    static void encode(const void *value, std::byte *to)
    {
        for (bool bit : *static_cast<const std::vector<bool> *>(value))
            *to++ = static_cast<std::byte>(bit);
    }

    static void decode(void *value, const std::byte *from, std::size_t count)
    {
        auto &all = *static_cast<std::vector<bool> *>(value);
        all.resize(count);
        for (std::size_t i = 0; i < count; i++)
            all[i] = from[i] != std::byte{0};
    }

    static constexpr Codec codec{size, encode, decode};
};

template <class E> struct Traits<std::vector<E>> : Array<E, 0> {
    static constexpr Codec codec = Elements<std::vector<E>, E>::codec;
};

template <class T>
inline constexpr bool is_untyped = std::is_same_v<T, Bytes> || std::is_same_v<T, std::string>;

template <class T> struct Untyped : Scalar<1> {
    static constexpr std::size_t size = 0;
    static constexpr bool varies = true;
    static constexpr Codec codec = Elements<T, unsigned char>::codec;

    static std::string element()
    {
        return std::is_same_v<T, Bytes> ? "bytes" : "text";
    }
};

template <> struct Traits<Bytes> : Untyped<Bytes> {
};
template <> struct Traits<std::string> : Untyped<std::string> {
};

constexpr std::size_t round_up(std::size_t size, std::size_t step)
{
    return (size + step - 1) / step * step;
}

// A T within a value that has spans. spans.hpp has the rest. Each has:
//   size, align   in its record or array
//   end_of()      where the value ends, once this part's elements have been added at `end`
//   write()       puts it at `at`, which is all zero, and its elements at `end`, which it advances
//   read()        from a value that has been checked
template <class T, bool = Traits<T>::varies> struct Part {
    static constexpr std::size_t size = Traits<T>::size;
    static constexpr std::size_t align = Traits<T>::align;

    static std::size_t end_of(const void *, std::size_t end)
    {
        return end;
    }

    static void write(const void *part, std::byte *whole, std::size_t at, std::size_t &)
    {
        encode_fixed<T>(part, whole + at);
    }

    static void read(void *part, const std::byte *whole, std::size_t at)
    {
        std::memcpy(part, whole + at, size);
        mend_bools<T>(part);
    }
};

struct Field {
    const char *name;
    std::size_t offset; // in the struct
    std::size_t size;
    std::size_t align;
    std::string (*text)();
    bool varies;
    bool can_be_tail;
    bool is_named;
    bool has_padding;
    bool has_bool;
    void (*mend)(void *value);
    void (*encode)(const void *value, std::byte *to); // unless it varies
    Codec codec;                                      // if it can be a tail

    // Those of its Part.
    std::size_t part_size;
    std::size_t part_align;
    std::size_t (*end_of)(const void *part, std::size_t end);
    void (*write)(const void *part, std::byte *whole, std::size_t at, std::size_t &end);
    void (*read)(void *part, const std::byte *whole, std::size_t at);
};

template <class T> inline constexpr bool can_be_tail = false;
template <class E> inline constexpr bool can_be_tail<std::vector<E>> = !Traits<E>::varies;
template <> inline constexpr bool can_be_tail<Bytes> = false;

template <class F> constexpr Field field_of(const char *name, std::size_t offset)
{
    static_assert(!std::is_same_v<F, char>, "char is for arrays: use std::int8_t or char[1]");
    Field field{};
    field.name = name;
    field.offset = offset;
    field.size = Traits<F>::size;
    field.align = Traits<F>::align;
    field.text = text_of<F>;
    field.varies = Traits<F>::varies;
    field.can_be_tail = can_be_tail<F>;
    field.is_named = Traits<F>::is_named;
    field.has_padding = Traits<F>::has_padding;
    field.has_bool = Traits<F>::has_bool;
    if constexpr (can_be_tail<F>)
        field.codec = Traits<F>::codec;
    if constexpr (!Traits<F>::varies) {
        field.mend = mend_bools<F>;
        field.encode = encode_fixed<F>;
    }
    field.part_size = Part<F>::size;
    field.part_align = Part<F>::align;
    field.end_of = Part<F>::end_of;
    field.write = Part<F>::write;
    field.read = Part<F>::read;
    return field;
}

template <class E, std::size_t Count>
constexpr std::array<E, Count> list_of(const E (&given)[Count])
{
    std::array<E, Count> list{};
    for (std::size_t i = 0; i < Count; i++)
        list[i] = given[i];
    return list;
}

template <class T>
inline constexpr auto fields_of = snapbus_fields(static_cast<const T *>(nullptr));

struct Extent {
    std::size_t fixed_end = 0;
    std::size_t size = 0;
    std::size_t align = 1;
    bool has_padding = false;
    bool has_bool = false;
    bool varies = false;
    bool needs_spans = false; // whatever its name
    bool is_named = false;
    bool is_in_place = true; // each field is where the bus has it
};

template <class T> constexpr Extent extent_of()
{
    Extent extent;
    for (const Field &field : fields_of<T>) {
        std::size_t offset = round_up(extent.size, field.align);
        bool is_last = &field == &fields_of<T>.back();
        extent.is_in_place &= field.varies || field.offset == offset;
        extent.varies |= field.varies;
        extent.needs_spans |= field.varies && !(is_last && field.can_be_tail);
        extent.is_named |= field.is_named;
        extent.has_padding |= field.has_padding || offset != extent.size;
        extent.has_bool |= field.has_bool;
        extent.size = offset + field.size;
        extent.align = std::max(extent.align, field.align);
        if (!field.varies)
            extent.fixed_end = extent.size;
    }
    if (!fields_of<T>.back().varies)
        extent.size = round_up(extent.size, extent.align);
    extent.has_padding |= extent.size != extent.fixed_end;
    return extent;
}

template <class T> constexpr bool has_bus_layout()
{
    Extent extent = extent_of<T>();
    bool is_plain = std::is_trivially_copyable_v<T> && extent.size == sizeof(T);
    return std::is_standard_layout_v<T> &&
           (extent.needs_spans || (extent.is_in_place && (is_plain || extent.varies)));
}

template <class T, class = void> inline constexpr const char *name_of = "";
template <class T>
inline constexpr const char *
    name_of<T, std::void_t<decltype(snapbus_name(std::declval<const T *>()))>> =
        snapbus_name(static_cast<const T *>(nullptr));

template <class T>
struct Traits<T, std::void_t<decltype(snapbus_fields(std::declval<const T *>()))>> {
    // A struct finds the macro of its base too.
    static_assert(has_bus_layout<T>(), "this struct adds to the record that it derives from");
    static constexpr Extent extent = extent_of<T>();
    static constexpr Field last = fields_of<T>.back();
    static constexpr std::size_t size = extent.size;
    static constexpr std::size_t align = extent.align;
    static constexpr bool varies = extent.varies;
    static constexpr bool is_named = extent.is_named || *name_of<T>;
    static constexpr bool has_spans = extent.needs_spans || (varies && is_named);
    static constexpr bool has_padding = extent.has_padding;
    static constexpr bool has_bool = extent.has_bool;
    static constexpr std::size_t fixed_count = fields_of<T>.size() - varies;

    static std::string element()
    {
        std::string text = name_of<T> + std::string("{");
        for (const Field &field : fields_of<T>)
            text += field.name + (":" + field.text()) + ",";
        text.back() = '}';
        return text;
    }

    static std::string lengths()
    {
        return "";
    }

    static std::size_t whole_size(const void *value)
    {
        return size + last.codec.size(static_cast<const std::byte *>(value) + last.offset);
    }

    // A field, and the padding after it.
    template <std::size_t I> static void encode_field(const std::byte *value, std::byte *to)
    {
        constexpr Field field = fields_of<T>[I];
        constexpr std::size_t end = field.offset + field.size;
        constexpr std::size_t next = I + 1 < fixed_count ? fields_of<T>[I + 1].offset : size;
        field.encode(value + field.offset, to + field.offset);
        if constexpr (next > end)
            std::memset(to + end, 0, next - end);
    }

    // Clang refuses a fold over more than 256 fields, so this expands them into a list.
    template <std::size_t... I>
    static void encode_fields([[maybe_unused]] const std::byte *value,
                              [[maybe_unused]] std::byte *to, std::index_sequence<I...>)
    {
        (void)std::initializer_list<int>{(encode_field<I>(value, to), 0)...};
    }

    static void encode_parts(const std::byte *value, std::byte *to)
    {
        encode_fields(value, to, std::make_index_sequence<fixed_count>{});
    }

    static void encode(const void *value, std::byte *to)
    {
        encode_fixed<T>(value, to);
        last.codec.encode(static_cast<const std::byte *>(value) + last.offset, to + size);
    }

    template <std::size_t I> static void mend_field(std::byte *value)
    {
        constexpr Field field = fields_of<T>[I];
        field.mend(value + field.offset);
    }

    template <std::size_t... I>
    static void mend_fields([[maybe_unused]] std::byte *value, std::index_sequence<I...>)
    {
        (void)std::initializer_list<int>{(mend_field<I>(value), 0)...};
    }

    static void mend_parts(std::byte *value)
    {
        mend_fields(value, std::make_index_sequence<fixed_count>{});
    }

    static void decode(void *value, const std::byte *from, std::size_t count)
    {
        std::memcpy(value, from, std::min(count, extent.fixed_end));
        mend_bools<T>(value);
        last.codec.decode(static_cast<std::byte *>(value) + last.offset, from + size,
                          std::max(count, size) - size);
    }
};

template <class T, class = void> inline constexpr bool has_own_text = false;
template <class T>
inline constexpr bool
    has_own_text<T, std::void_t<decltype(snapbus_type_of(std::declval<const T *>()))>> = true;

} // namespace detail

// Whether a reader also takes a record that has other fields besides its own, in any order.
enum class Accept { exact, grown };

// T's type on the bus. For other names than its own, define snapbus_type_of(const T *) beside it.
template <class T> std::string type_text(Accept accept = Accept::exact)
{
    std::string text = detail::text_of<T>();
    if constexpr (detail::has_own_text<T>)
        text = snapbus_type_of(static_cast<const T *>(nullptr));
    if (accept == Accept::grown && text.back() == '}')
        text.insert(text.size() - 1, ",...");
    return text;
}

} // namespace snapbus

// The macro of a record needs every kind of Part.
#include "spans.hpp"
