#include <ctype.h>

#include "base/names.h"
#include "support/bus.h"
#include "support/types.h"
#include "verbs/type/emit.h"
#include "verbs/verbs.h"

enum { NAME_MAX_BYTES = 64 };

static const struct language *find_language(const struct command *command, const char *name)
{
    static const struct language *const languages[] = {&c_language, &cpp_language, &rust_language};
    for (size_t i = 0; i < SB_COUNT(languages); i++)
        if (strcmp(languages[i]->name, name) == 0)
            return languages[i];
    command_refuse(command, "--emit takes c, c++ or rust, not '%s'", name);
}

static bool is_name(const char *text)
{
    size_t size = 0;
    while (isalnum((unsigned char)text[size]) || text[size] == '_')
        size++;
    return !text[size] && size <= NAME_MAX_BYTES && isalpha((unsigned char)*text);
}

/* "sensors/gps_fix" gives "GpsFix". */
static const char *name_from_key(const char *key)
{
    static char name[NAME_MAX_BYTES + 1];
    const char *slash = strrchr(key, '/');
    size_t size = 0;
    bool starts_word = true;
    for (const char *at = slash ? slash + 1 : key; *at && size < NAME_MAX_BYTES; at++) {
        bool is_kept = isalnum((unsigned char)*at);
        if (is_kept)
            name[size++] = (char)(starts_word ? toupper((unsigned char)*at) : *at);
        starts_word = !is_kept;
    }
    return is_name(name) ? name : "Value";
}

/* A key of that name comes first. */
static int find_type(const struct command *command, const snapbus_type **type, bool *is_key)
{
    const char *operand = command->operands[0];
    snapbus_reader *reader = NULL;
    int r = sb_key_check(operand);
    if (r >= 0)
        r = bus_open(command, 0, &reader);
    const char *description = r < 0 ? NULL : bus_type_of(reader, operand);
    snapbus_reader_close(reader);
    if (r >= 0 && !description)
        r = sb_fail(ENOKEY, "bus '%s' has no key '%s'", bus_name(command), operand);
    char cause[SB_MESSAGE_MAX];
    snprintf(cause, sizeof cause, "%s", snapbus_error());

    *is_key = description != NULL;
    *type = type_find(description ? description : operand);
    if (*type)
        return 0;
    if (description)
        return -EBADMSG;
    command_check(command, strpbrk(operand, "{[(") ? -EINVAL : 0);
    return sb_fail(-r, "%s", cause);
}

static int run(const struct command *command)
{
    const char *name = flag_text(command, "name");
    const char *wanted = flag_text(command, "emit");
    const struct language *language = wanted ? find_language(command, wanted) : NULL;
    if (name && !language)
        command_refuse(command, "--name goes with --emit");
    if (name && !is_name(name))
        command_refuse(command, "--name is a letter, and then up to 63 letters, digits and '_'");
    const snapbus_type *type = NULL;
    bool is_key = false;
    int r = find_type(command, &type, &is_key);
    if (r < 0)
        return r;
    if (!name)
        name = is_key ? name_from_key(command->operands[0]) : "Value";
    if (language)
        emit(language, name, type);
    else
        puts(snapbus_type_text(type));
    return DONE;
}

const struct verb type_verb = {
    .name = "type",
    .operands = "KEY|TYPE",
    .summary = "Print a key's type, or its definition in C, C++ or Rust",
    .details = "A definition compiles by itself, and asserts its layout.",
    .examples = "  snapbus type robot/pose --emit c++ >pose.hpp\n"
                "  snapbus type '{t:u64,points:f32[][3]}' --emit rust --name Cloud",
    .least = 1,
    .most = 1,
    .run = run,
    .flags = {{"emit", "LANGUAGE", "c, c++ or rust"},
              {"name", "NAME", "of the definition; default: from the key's last part"}},
};
