#include "values/identity.h"

#include <pwd.h>

#include "support/terminal.h"
#include "values/decimal.h"
#include "values/print.h"

enum { KEPT_USERS = 64, USER_NAME_MAX = 64 };

/* A look can go to a directory service, and so is not made for each value. */
const char *user_name(uint32_t user)
{
    static struct {
        uint32_t user;
        char name[USER_NAME_MAX];
    } kept[KEPT_USERS];
    char *name = kept[user % KEPT_USERS].name;
    if (*name && kept[user % KEPT_USERS].user == user)
        return name;
    kept[user % KEPT_USERS].user = user;
    const struct passwd *entry = getpwuid(user);
    if (entry && strlen(entry->pw_name) < USER_NAME_MAX)
        stpcpy(name, entry->pw_name);
    else
        snprintf(name, USER_NAME_MAX, "%u", user);
    return name;
}

const char *identity_text(const struct snapbus_identity *identity)
{
    if (!identity)
        return "-";
    char text[sizeof identity->name + USER_NAME_MAX + 4];
    snprintf(text, sizeof text, "%s%s(%s)", identity->name, *identity->name ? " " : "",
             user_name(identity->user));
    return escaped(text);
}

void print_identity_fields(FILE *out, const struct snapbus_identity *identity)
{
    const char *user = user_name(identity->user);
    fputs_unlocked("\"name\":", out);
    print_string(out, identity->name, strlen(identity->name));
    fputs_unlocked(",\"uid\":", out);
    decimal_print(out, identity->user);
    fputs_unlocked(",\"user\":", out);
    print_string(out, user, strlen(user));
}
