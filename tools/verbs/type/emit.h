/* A type as a definition in another language.
 *
 * One walk names each record and enum, the innermost first, and a language prints them.
 */
#pragma once

#include <stdio.h>

#include "base/base.h"

/* A record's field, or the whole type. */
struct member {
    const char *name;                     /* as the language may spell it */
    const struct snapbus_layout *layout;  /* with its lengths */
    const struct snapbus_layout *element; /* without them */
    const char *element_name;             /* NULL unless that is a record or an enum */
};

struct language {
    const char *name;
    const char *reserved; /* words that no name may be, each with a blank before and after it */
    const char *escaped;  /* the same, for those that "r#" makes names; or NULL */
    void (*begin)(const char *name, const struct snapbus_layout *root);

    /* `names` are the enumerators', as the language may spell them. */
    void (*print_enum)(const char *name, const struct snapbus_layout *layout, char *const *names);
    void (*print_record)(const char *name, const struct snapbus_layout *layout,
                         const struct member *members);

    /* For a whole type that is neither. */
    void (*print_alias)(const struct member *whole);
    void (*end)(const char *name, const snapbus_type *type, bool has_renamed);
};

extern const struct language c_language, cpp_language, rust_language;

void emit(const struct language *language, const char *name, const snapbus_type *type);
