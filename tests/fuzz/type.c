/* A type description, a zero byte, and bytes for a value of it. Before the first there may be
 * another description and a newline: that of a reader which takes its fields by name. */
#include "codec/type.h"
#include "fuzz.h"

enum { MOST = 1 << 16 };

static void check_description(const snapbus_type *type)
{
    const struct snapbus_layout *root = snapbus_type_layout(type);
    const char *text = snapbus_type_text(type);
    snapbus_type *again;
    OK(snapbus_type_open(text, &again));
    TEXT_EQ(snapbus_type_text(again), text);
    EQ(snapbus_type_layout(again)->fixed_size, root->fixed_size);
    CHECK(root->fixed_size <= SNAPBUS_VALUE_MAX);
    EQ(root->size % root->align, 0);
    EQ(sb_type_varies(text), !root->size);
    snapbus_type_close(again);
}

/* Whatever the bytes are, a conversion fails or gives a valid value. Returns its size. */
static int convert(const snapbus_type *wanted, const snapbus_type *type, const void *value,
                   size_t size, char **made)
{
    const char *found = snapbus_type_text(type);
    int needed = snapbus_type_convert(wanted, found, value, size, NULL, 0);
    if (snapbus_type_check(type, value, size) == 0)
        EQ(needed >= 0, snapbus_type_accepts(wanted, found) == 0);
    *made = needed < 0 || needed > MOST ? NULL : malloc((size_t)needed + 1);
    if (!*made)
        return -1;
    EQ(snapbus_type_convert(wanted, found, value, size, *made, (size_t)needed), needed);
    OK(snapbus_type_check(wanted, *made, (size_t)needed));
    return needed;
}

static void check_value(const snapbus_type *type, const char *reader, const char *value,
                        size_t size)
{
    char *made;
    snapbus_type *wanted;
    if (snapbus_type_open(reader, &wanted) == 0) {
        convert(wanted, type, value, size, &made);
        free(made);
        snapbus_type_close(wanted);
    }
    int made_size = convert(type, type, value, size, &made);
    if (made && snapbus_type_check(type, value, size) == 0)
        EQ(made_size, size);
    if (made)
        check_printing(&(struct snapbus_item){
            "k", snapbus_type_text(type), made, {.size = (uint32_t)made_size}});
    free(made);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *texts = strndup((const char *)data, size);
    size_t start = SB_MIN(strlen(texts) + 1, size);
    char *description = texts;
    const char *reader = strchr(texts, '\n') ? strsep(&description, "\n") : "";
    snapbus_type *type = NULL;
    if (snapbus_type_open(description, &type) == 0) {
        check_description(type);
        struct sb_sizes sizes = sb_type_sizes(type);
        size_t given = size - start;
        size_t value_size = sizes.least;
        if (sizes.step && given > sizes.least)
            value_size += (given - sizes.least) / sizes.step * sizes.step;
        bool is_usable = value_size < 4096 && !sb_type_is_open(snapbus_type_text(type));
        char *value = is_usable ? calloc(1, SB_MAX(value_size, 1U)) : NULL;
        if (value) {
            memcpy(value, data + start, SB_MIN(given, value_size));
            check_value(type, reader, value, value_size);
        }
        free(value);
    }
    snapbus_type_close(type);
    free(texts);
    return 0;
}
