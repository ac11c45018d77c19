// The parts of a value that has spans, in the order that snapbus.h gives them. Part of type.hpp.
// SPDX-License-Identifier: MIT
#pragma once

#include "type.hpp"

namespace snapbus::detail
{

struct Span {
    std::uint32_t offset;
    std::uint32_t count;
};

template <class E> struct Run {
    static std::size_t end_of(const E *first, std::size_t count, std::size_t end)
    {
        for (std::size_t i = 0; Traits<E>::varies && i < count; i++)
            end = Part<E>::end_of(first + i, end);
        return end;
    }

    static void write(const E *first, std::size_t count, std::byte *whole, std::size_t at,
                      std::size_t &end)
    {
        if constexpr (Traits<E>::varies) {
            for (std::size_t i = 0; i < count; i++)
                Part<E>::write(first + i, whole, at + i * Part<E>::size, end);
        } else {
            encode_elements<E>(first, count, whole + at);
        }
    }

    static void read(E *first, std::size_t count, const std::byte *whole, std::size_t at)
    {
        if constexpr (Traits<E>::varies) {
            for (std::size_t i = 0; i < count; i++)
                Part<E>::read(first + i, whole, at + i * Part<E>::size);
        } else if (count) {
            std::memcpy(static_cast<void *>(first), whole + at, count * sizeof(E));
            mend_elements<E>(first, count);
        }
    }
};

// A string or a vector, whose elements count as E. A text has a zero after them.
template <class Container, class E, std::size_t Zeros = 0> struct SpanPart {
    static constexpr std::size_t size = sizeof(Span);
    static constexpr std::size_t align = alignof(Span);

    static std::size_t end_of(const void *part, std::size_t end)
    {
        const auto &all = *static_cast<const Container *>(part);
        if (all.empty())
            return end;
        end = round_up(end, Part<E>::align) + all.size() * Part<E>::size + Zeros;
        return Run<E>::end_of(reinterpret_cast<const E *>(all.data()), all.size(), end);
    }

    static void write(const void *part, std::byte *whole, std::size_t at, std::size_t &end)
    {
        const auto &all = *static_cast<const Container *>(part);
        if (all.empty())
            return;
        std::size_t start = round_up(end, Part<E>::align);
        std::size_t bytes = all.size() * Part<E>::size;
        Span span{static_cast<std::uint32_t>(start), static_cast<std::uint32_t>(all.size())};
        std::memcpy(whole + at, &span, sizeof span);
        if (std::size_t zeros = start - end + (Traits<E>::varies ? bytes : 0))
            std::memset(whole + end, 0, zeros);
        if constexpr (Zeros != 0)
            whole[start + bytes] = std::byte{0};
        end = start + bytes + Zeros;
        Run<E>::write(reinterpret_cast<const E *>(all.data()), all.size(), whole, start, end);
    }

    static void read(void *part, const std::byte *whole, std::size_t at)
    {
        auto &all = *static_cast<Container *>(part);
        Span span{};
        std::memcpy(&span, whole + at, sizeof span);
        if (all.size() != span.count)
            all.resize(span.count);
        Run<E>::read(reinterpret_cast<E *>(all.data()), span.count, whole, span.offset);
    }
};

template <> struct Part<std::string, true> : SpanPart<std::string, unsigned char, 1> {
};
template <> struct Part<Bytes, true> : SpanPart<Bytes, unsigned char> {
};
template <class E> struct Part<std::vector<E>, true> : SpanPart<std::vector<E>, E> {
};

template <> struct Part<std::vector<bool>, true> {
    using Bits = Elements<std::vector<bool>, bool>;
    static constexpr std::size_t size = sizeof(Span);
    static constexpr std::size_t align = alignof(Span);

    static std::size_t end_of(const void *part, std::size_t end)
    {
        return end + Bits::size(part);
    }

    static void write(const void *part, std::byte *whole, std::size_t at, std::size_t &end)
    {
        Span span{static_cast<std::uint32_t>(end), static_cast<std::uint32_t>(Bits::size(part))};
        if (span.count)
            std::memcpy(whole + at, &span, sizeof span);
        Bits::encode(part, whole + end);
        end += span.count;
    }

    static void read(void *part, const std::byte *whole, std::size_t at)
    {
        Span span{};
        std::memcpy(&span, whole + at, sizeof span);
        Bits::decode(part, whole + span.offset, span.count);
    }
};

template <class E, std::size_t Count> struct Part<E[Count], true> {
    static constexpr std::size_t size = Count * Part<E>::size;
    static constexpr std::size_t align = Part<E>::align;

    static std::size_t end_of(const void *part, std::size_t end)
    {
        return Run<E>::end_of(static_cast<const E *>(part), Count, end);
    }

    static void write(const void *part, std::byte *whole, std::size_t at, std::size_t &end)
    {
        Run<E>::write(static_cast<const E *>(part), Count, whole, at, end);
    }

    static void read(void *part, const std::byte *whole, std::size_t at)
    {
        Run<E>::read(static_cast<E *>(part), Count, whole, at);
    }
};

template <class E, std::size_t Count>
struct Part<std::array<E, Count>, true> : Part<E[Count], true> {
};

template <class T> struct Places {
    std::array<std::size_t, fields_of<T>.size()> offsets{};
    std::size_t size = 0;
    std::size_t align = 1;

    constexpr Places()
    {
        for (std::size_t i = 0; i < offsets.size(); i++) {
            offsets[i] = round_up(size, fields_of<T>[i].part_align);
            size = offsets[i] + fields_of<T>[i].part_size;
            align = std::max(align, fields_of<T>[i].part_align);
        }
        size = round_up(size, align);
    }
};

// A record.
template <class T> struct Part<T, true> {
    static constexpr Places<T> places{};
    static constexpr std::size_t size = places.size;
    static constexpr std::size_t align = places.align;

    // Calls `visit` with each field's index, as a constant.
    template <class Visit, std::size_t... I>
    static void each(Visit visit, std::index_sequence<I...>)
    {
        (void)std::initializer_list<int>{(visit(std::integral_constant<std::size_t, I>{}), 0)...};
    }

    template <class Visit> static void each(Visit visit)
    {
        each(visit, std::make_index_sequence<fields_of<T>.size()>{});
    }

    static std::size_t end_of(const void *part, std::size_t end)
    {
        each([&](auto index) {
            constexpr Field field = fields_of<T>[decltype(index)::value];
            end = field.end_of(static_cast<const std::byte *>(part) + field.offset, end);
        });
        return end;
    }

    static void write(const void *part, std::byte *whole, std::size_t at, std::size_t &end)
    {
        each([&](auto index) {
            constexpr Field field = fields_of<T>[decltype(index)::value];
            field.write(static_cast<const std::byte *>(part) + field.offset, whole,
                        at + places.offsets[index], end);
        });
    }

    static void read(void *part, const std::byte *whole, std::size_t at)
    {
        each([&](auto index) {
            constexpr Field field = fields_of<T>[decltype(index)::value];
            field.read(static_cast<std::byte *>(part) + field.offset, whole,
                       at + places.offsets[index]);
        });
    }
};

} // namespace snapbus::detail
