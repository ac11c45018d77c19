#include "verbs/type/emit.h"

#include <stdlib.h>

#include "base/table.h"
#include "support/command.h"

struct walk {
    const struct language *language;
    struct sb_table types; /* the names that are taken at the top level */
    bool has_renamed;      /* a field or an enumerator has not kept its name */
};

struct name {
    struct sb_named named;
    char text[];
};

static bool is_among(const char *words, const char *word)
{
    size_t size = strlen(word);
    for (const char *at = words ? strstr(words, word) : NULL; at; at = strstr(at + 1, word))
        if (at[-1] == ' ' && at[size] == ' ')
            return true;
    return false;
}

/* Adds underscores until the name is neither reserved nor taken. The scope owns the result. */
static char *take_name(const struct language *language, struct sb_table *scope, const char *wanted)
{
    const char *escape = is_among(language->escaped, wanted) ? "r#" : "";
    size_t size = strlen(escape) + strlen(wanted);
    struct name *name = must(malloc(sizeof *name + size + 1));
    stpcpy(stpcpy(name->text, escape), wanted);
    while (is_among(language->reserved, name->text) || sb_table_find(scope, name->text, size)) {
        name = must(realloc(name, sizeof *name + size + 2));
        stpcpy(name->text + size++, "_");
    }
    must(sb_table_insert(scope, &name->named, name->text, size) < 0 ? NULL : name);
    return name->text;
}

static char *take_inner_name(struct walk *walk, struct sb_table *scope, const char *wanted)
{
    char *name = take_name(walk->language, scope, wanted);
    walk->has_renamed |= strcmp(name, wanted) != 0;
    return name;
}

static void define_enum(struct walk *walk, const char *name, const struct snapbus_layout *layout)
{
    struct sb_table scope = {0};
    char **names = must(calloc(layout->enumerator_count, sizeof *names));
    for (uint32_t i = 0; i < layout->enumerator_count; i++)
        names[i] = take_inner_name(walk, &scope, layout->enumerators[i].name);
    walk->language->print_enum(name, layout, names);
    free(names);
    sb_table_clear(&scope, free);
}

static void define(struct walk *walk, const char *name, const struct snapbus_layout *layout);

static struct member describe(struct walk *walk, const char *outer, const char *suffix,
                              const struct snapbus_layout *layout)
{
    struct member member = {.layout = layout, .element = layout};
    while (member.element->kind == SNAPBUS_KIND_ARRAY)
        member.element = member.element->child;
    if (!member.element->child && !member.element->enumerators)
        return member;
    char *wanted = must(malloc(strlen(outer) + strlen(suffix) + 2));
    sprintf(wanted, "%s_%s", outer, suffix);
    member.element_name = take_name(walk->language, &walk->types, wanted);
    free(wanted);
    define(walk, member.element_name, member.element);
    return member;
}

static void define(struct walk *walk, const char *name, const struct snapbus_layout *layout)
{
    if (layout->enumerators) {
        define_enum(walk, name, layout);
        return;
    }
    struct sb_table scope = {0};
    struct member *members = must(calloc(layout->count, sizeof *members));
    struct member *member = members;
    for (const struct snapbus_layout *field = layout->child; field; field = field->next, member++) {
        *member = describe(walk, name, field->name, field);
        member->name = take_inner_name(walk, &scope, field->name);
    }
    walk->language->print_record(name, layout, members);
    free(members);
    sb_table_clear(&scope, free);
}

void emit(const struct language *language, const char *name, const snapbus_type *type)
{
    const struct snapbus_layout *root = snapbus_type_layout(type);
    struct walk walk = {language};
    name = take_name(language, &walk.types, name);
    language->begin(name, root);
    if (root->kind == SNAPBUS_KIND_RECORD || root->enumerators) {
        define(&walk, name, root);
    } else {
        struct member whole = describe(&walk, name, "element", root);
        whole.name = name;
        language->print_alias(&whole);
    }
    language->end(name, type, walk.has_renamed);
    sb_table_clear(&walk.types, free);
}
