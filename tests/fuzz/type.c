/* A type description, a zero byte, and bytes for a value of it. */
#include "codec/type.h"
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *description = strndup((const char *)data, size);
    snapbus_type *type = NULL;
    snapbus_type *again = NULL;
    if (snapbus_type_open(description, &type) == 0) {
        const struct snapbus_layout *root = snapbus_type_layout(type);
        OK(snapbus_type_open(snapbus_type_text(type), &again));
        TEXT_EQ(snapbus_type_text(again), snapbus_type_text(type));
        EQ(snapbus_type_layout(again)->size, root->size);
        CHECK(root->size <= SNAPBUS_VALUE_MAX);
        EQ(root->size % root->align, 0);

        size_t start = SB_MIN(strlen(description) + 1, size);
        struct sb_sizes sizes = sb_type_sizes(type);
        uint32_t value_size = sizes.least;
        if (sizes.step)
            value_size += (uint32_t)(size - start) / sizes.step * sizes.step;
        EQ(sb_type_varies(snapbus_type_text(type)), !root->size);
        char *value = value_size < 4096 ? calloc(1, value_size + 1) : NULL;
        if (value) {
            OK(snapbus_type_length(type, value_size));
            memcpy(value, data + start, SB_MIN(size - start, value_size));
            check_printing(&(struct snapbus_item){"k", description, value, {.size = value_size}});
        }
        free(value);
    }
    snapbus_type_close(type);
    snapbus_type_close(again);
    free(description);
    return 0;
}
