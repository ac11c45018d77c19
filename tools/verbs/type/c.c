/* Definitions in C and in C++. */
#include <inttypes.h>

#include "verbs/type/emit.h"

#define C_WORDS                                                                                    \
    " alignas alignof asm auto bool break case char const constexpr continue default do double "   \
    "else enum errno extern false float for goto if inline int int8_t int16_t int32_t int64_t "    \
    "linux long NULL nullptr offsetof register restrict return short signed sizeof static "        \
    "static_assert struct switch thread_local true typedef typeof uint8_t uint16_t uint32_t "      \
    "uint64_t union unix unsigned void volatile while "

#define CPP_WORDS                                                                                  \
    C_WORDS "and and_eq bitand bitor catch char8_t char16_t char32_t class co_await co_return "    \
            "co_yield compl concept const_cast consteval constinit decltype delete dynamic_cast "  \
            "explicit export friend mutable namespace new noexcept not not_eq operator or or_eq "  \
            "private protected public reinterpret_cast requires static_cast std template this "    \
            "throw try typeid typename using virtual wchar_t xor xor_eq "

static void print_scalar(const struct snapbus_layout *scalar)
{
    if (scalar->kind == SNAPBUS_KIND_FLOAT)
        fputs(scalar->size == 4 ? "float" : "double", stdout);
    else if (scalar->kind == SNAPBUS_KIND_BOOL)
        fputs("bool", stdout);
    else if (scalar->kind == SNAPBUS_KIND_SIGNED || scalar->kind == SNAPBUS_KIND_UNSIGNED)
        printf("%sint%u_t", scalar->kind == SNAPBUS_KIND_SIGNED ? "" : "u", 8 * scalar->size);
    else
        fputs(scalar->kind == SNAPBUS_KIND_BYTES ? "uint8_t" : "char", stdout);
}

static void print_element(const struct member *member)
{
    if (member->element_name)
        fputs(member->element_name, stdout);
    else
        print_scalar(member->element);
}

static void print_lengths(const struct snapbus_layout *layout)
{
    for (; layout->kind == SNAPBUS_KIND_ARRAY; layout = layout->child)
        printf("[%.0u]", layout->count);
    if (layout->kind == SNAPBUS_KIND_CHARS)
        printf("[%u]", layout->size);
    else if (!layout->size && !layout->child)
        fputs("[]", stdout);
}

static void print_integer(int64_t value)
{
    if (value == INT64_MIN)
        fputs("INT64_MIN", stdout);
    else
        printf("%" PRId64, value);
}

/* For the first `count` members, and the size unless that varies. */
static void print_assertions(const char *keyword, const char *name,
                             const struct snapbus_layout *layout, const struct member *members,
                             uint32_t count)
{
    for (uint32_t i = 0; i < count; i++)
        printf("%s(offsetof(%s, %s) == %u, \"layout\");\n", keyword, name, members[i].name,
               members[i].layout->offset);
    if (layout->size)
        printf("%s(sizeof(%s) == %u, \"layout\");\n", keyword, name, layout->size);
}

static void begin_c(const char *name, const struct snapbus_layout *root)
{
    (void)name;
    if (root->has_spans)
        puts("#include <snapbus.h>");
    puts("#include <stdbool.h>\n#include <stddef.h>\n#include <stdint.h>");
}

static void print_c_enum(const char *name, const struct snapbus_layout *layout, char *const *names)
{
    fputs("\ntypedef ", stdout);
    print_scalar(layout);
    printf(" %s;\n", name);
    for (uint32_t i = 0; i < layout->enumerator_count; i++) {
        printf("#define %s_%s ((%s)", name, names[i], name);
        print_integer(layout->enumerators[i].value);
        puts(")");
    }
}

/* The layout below a member's fixed lengths. */
static const struct snapbus_layout *below_lengths(const struct snapbus_layout *layout)
{
    while (layout->kind == SNAPBUS_KIND_ARRAY && layout->count)
        layout = layout->child;
    return layout;
}

static bool is_span(const struct snapbus_layout *layout)
{
    return layout->has_spans && layout->kind != SNAPBUS_KIND_RECORD;
}

/* A declaration without its semicolon. A span gets a comment on its elements. */
static void print_declaration(const struct member *member, const struct snapbus_layout *layout,
                              const char *name)
{
    const struct snapbus_layout *inner = below_lengths(layout);
    if (!is_span(inner)) {
        print_element(member);
        printf("%s%s", *name ? " " : "", name);
        print_lengths(layout);
        return;
    }
    printf("struct snapbus_span%s%s", *name ? " " : "", name);
    for (; layout != inner; layout = layout->child)
        printf("[%u]", layout->count);
    fputs(*name ? " /* of " : " of ", stdout);
    if (inner->child)
        print_declaration(member, inner->child, "");
    else
        print_scalar(inner);
    fputs(*name ? " */" : "", stdout);
}

static void print_c_record(const char *name, const struct snapbus_layout *layout,
                           const struct member *members)
{
    printf("\ntypedef struct %s {\n", name);
    /* C has no struct of only such an array, so this one is for the place of its first element. */
    bool is_lone_array = layout->count == 1 && !layout->size && !layout->has_spans;
    for (const struct member *member = members; member < members + layout->count; member++) {
        fputs(member->layout->align == 8 ? "    _Alignas(8) " : "    ", stdout);
        if (!is_lone_array) {
            print_declaration(member, member->layout, member->name);
            puts(";");
            continue;
        }
        print_element(member);
        printf(" %s[1]", member->name);
        print_lengths(member->layout->child);
        puts("; /* and any number more, or none */");
    }
    printf("} %s;\n", name);
    print_assertions("_Static_assert", name, layout, members, layout->count);
    if (layout->has_spans)
        printf("_Static_assert(sizeof(%s) == %u, \"layout\");\n", name, layout->fixed_size);
}

static void print_c_alias(const struct member *whole)
{
    fputs("\ntypedef ", stdout);
    print_declaration(whole, whole->layout, whole->name);
    puts(";");
    if (whole->layout->size)
        printf("_Static_assert(sizeof(%s) == %u, \"layout\");\n", whole->name, whole->layout->size);
}

static void end_c(const char *name, const snapbus_type *type, bool has_renamed)
{
    (void)has_renamed;
    printf("\n#define %s_TYPE \"%s\"\n", name, snapbus_type_text(type));
}

const struct language c_language = {"c",          C_WORDS,        NULL,          begin_c,
                                    print_c_enum, print_c_record, print_c_alias, end_c};

static void begin_cpp(const char *name, const struct snapbus_layout *root)
{
    (void)root;
    printf("// Include snapbus.hpp before this, to read and write %s with it.\n", name);
    puts("#include <array>\n#include <cstddef>\n#include <cstdint>\n#include <string>\n"
         "#include <vector>");
}

static void print_cpp_type(const struct member *member, const struct snapbus_layout *layout)
{
    if (layout->kind == SNAPBUS_KIND_ARRAY) {
        fputs(layout->count ? "std::array<" : "std::vector<", stdout);
        print_cpp_type(member, layout->child);
        printf("%s%.0u>", layout->count ? ", " : "", layout->count);
    } else if (layout->kind == SNAPBUS_KIND_CHARS) {
        printf("std::array<char, %u>", layout->size);
    } else if (!layout->size && !layout->child) {
        fputs(layout->kind == SNAPBUS_KIND_BYTES ? "std::vector<std::byte>" : "std::string",
              stdout);
    } else {
        print_element(member);
    }
}

static void print_cpp_enum(const char *name, const struct snapbus_layout *layout,
                           char *const *names)
{
    printf("\nenum class %s : ", name);
    print_scalar(layout);
    puts(" {");
    for (uint32_t i = 0; i < layout->enumerator_count; i++) {
        printf("    %s = ", names[i]);
        print_integer(layout->enumerators[i].value);
        puts(",");
    }
    printf("};\n#ifdef SNAPBUS_ENUM\nSNAPBUS_ENUM(%s", name);
    for (uint32_t i = 0; i < layout->enumerator_count; i++)
        printf(", %s", names[i]);
    puts(");\n#endif");
}

static void print_cpp_record(const char *name, const struct snapbus_layout *layout,
                             const struct member *members)
{
    printf("\nstruct %s {\n", name);
    for (const struct member *member = members; member < members + layout->count; member++) {
        fputs(member->layout->align == 8 ? "    alignas(8) " : "    ", stdout);
        print_cpp_type(member, member->layout);
        printf(" %s;\n", member->name);
    }
    puts("};");
    if (!layout->has_spans)
        print_assertions("static_assert", name, layout, members, layout->count - !layout->size);
    printf("#ifdef SNAPBUS_RECORD\nSNAPBUS_RECORD(%s", name);
    for (uint32_t i = 0; i < layout->count; i++)
        printf(", %s", members[i].name);
    puts(");");
    if (layout->type_name)
        printf("SNAPBUS_NAME(%s, \"%s\");\n", name, layout->type_name);
    puts("#endif");
}

static void print_cpp_alias(const struct member *whole)
{
    printf("\nusing %s = ", whole->name);
    print_cpp_type(whole, whole->layout);
    puts(";");
    if (whole->layout->size)
        printf("static_assert(sizeof(%s) == %u, \"layout\");\n", whole->name, whole->layout->size);
}

static void end_cpp(const char *name, const snapbus_type *type, bool has_renamed)
{
    printf("\ninline constexpr char %s_TYPE[] = \"%s\";\n", name, snapbus_type_text(type));
    if (has_renamed)
        printf("\n// C++ reserves some of the type's names.\n"
               "inline const char *snapbus_type_of(const %s *)\n{\n    return %s_TYPE;\n}\n",
               name, name);
}

const struct language cpp_language = {
    "c++", CPP_WORDS, NULL, begin_cpp, print_cpp_enum, print_cpp_record, print_cpp_alias, end_cpp};
