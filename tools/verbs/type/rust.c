/* Definitions in Rust. */
#include <inttypes.h>

#include "verbs/type/emit.h"

#define LINTS "#[allow(dead_code, non_camel_case_types, non_snake_case, non_upper_case_globals)]\n"

static void print_scalar(const struct snapbus_layout *scalar)
{
    if (scalar->kind == SNAPBUS_KIND_BOOL)
        fputs("bool", stdout);
    else
        printf("%c%u", "uif"[scalar->kind - SNAPBUS_KIND_UNSIGNED], 8 * scalar -> size);
}

static void print_type(const struct member *member, const struct snapbus_layout *layout)
{
    if (layout->kind == SNAPBUS_KIND_ARRAY) {
        fputs(layout->count ? "[" : "Vec<", stdout);
        print_type(member, layout->child);
        printf(layout->count ? "; %u]" : "%.0u>", layout->count);
    } else if (layout->kind == SNAPBUS_KIND_CHARS) {
        printf("[core::ffi::c_char; %u]", layout->size);
    } else if (member->element_name) {
        fputs(member->element_name, stdout);
    } else if (!layout->size) {
        fputs(layout->kind == SNAPBUS_KIND_BYTES ? "Vec<u8>" : "String", stdout);
    } else {
        print_scalar(layout);
    }
}

static void begin(const char *name, const struct snapbus_layout *root)
{
    (void)root;
    printf("// Add snapbus::Value to each derive, to read and write %s with that crate.\n", name);
}

/* The derive takes "r#" off by itself. */
static void print_bus_name(const char *name, const char *bus_name)
{
    if (strcmp(name + (strncmp(name, "r#", 2) ? 0 : 2), bus_name) != 0)
        printf("    // #[snapbus(name = \"%s\")]\n", bus_name);
}

static void print_enum(const char *name, const struct snapbus_layout *layout, char *const *names)
{
    fputs("\n" LINTS "#[derive(Clone, Copy, Debug, PartialEq)]\n#[repr(", stdout);
    print_scalar(layout);
    printf(")]\npub enum %s {\n", name);
    for (uint32_t i = 0; i < layout->enumerator_count; i++) {
        print_bus_name(names[i], layout->enumerators[i].name);
        printf("    %s = %" PRId64 ",\n", names[i], layout->enumerators[i].value);
    }
    puts("}");
}

static void print_size(const char *name, const struct snapbus_layout *layout)
{
    if (layout->size)
        printf("const _: () = assert!(core::mem::size_of::<%s>() == %u);\n", name, layout->size);
}

static void print_record(const char *name, const struct snapbus_layout *layout,
                         const struct member *members)
{
    printf("\n" LINTS "#[derive(Clone, %sDebug, PartialEq)]\n", layout->size ? "Copy, " : "");
    if (layout->type_name)
        printf("// #[snapbus(name = \"%s\")]\n", layout->type_name);
    printf("#[repr(C)]\npub struct %s {\n", name);
    for (const struct member *member = members; member < members + layout->count; member++) {
        print_bus_name(member->name, member->layout->name);
        if (member->element->kind == SNAPBUS_KIND_BYTES)
            puts("    // #[snapbus(bytes)]");
        printf("    pub %s: ", member->name);
        print_type(member, member->layout);
        puts(",");
    }
    puts("}");
    for (uint32_t i = 0; !layout->has_spans && i < layout->count - !layout->size; i++)
        printf("const _: () = assert!(core::mem::offset_of!(%s, %s) == %u);\n", name,
               members[i].name, members[i].layout->offset);
    print_size(name, layout);
}

static void print_alias(const struct member *whole)
{
    printf("\n" LINTS "pub type %s = ", whole->name);
    print_type(whole, whole->layout);
    puts(";");
    print_size(whole->name, whole->layout);
}

static void end(const char *name, const snapbus_type *type, bool has_renamed)
{
    (void)has_renamed;
    printf("\n" LINTS "pub const %s_TYPE: &str = \"%s\";\n", name, snapbus_type_text(type));
}

const struct language rust_language = {
    "rust",
    " _ crate self Self super ",
    " abstract as async await become box break const continue do dyn else enum extern false final "
    "fn for gen if impl in let loop macro match mod move mut override priv pub ref return static "
    "struct trait true try type typeof unsafe unsized use virtual where while yield ",
    begin,
    print_enum,
    print_record,
    print_alias,
    end,
};
