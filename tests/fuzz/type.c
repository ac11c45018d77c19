/* A type description, a zero byte, and bytes for a value of it. */
#include "fuzz.h"

#include "codec/type.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *description = strndup((const char *)data, size);
    struct sb_type type = {0};
    struct sb_type again = {0};
    if (sb_type_parse(&type, description) == 0) {
        const struct sb_node *root = sb_type_root(&type);
        OK(sb_type_parse(&again, sb_type_text(&type)));
        TEXT_EQ(sb_type_text(&again), sb_type_text(&type));
        EQ(sb_type_root(&again)->size, root->size);
        CHECK(root->size <= SNAPBUS_VALUE_MAX && root->size % root->align == 0);

        size_t start = SB_MIN(strlen(description) + 1, size);
        uint32_t value_size = root->size ? root->size : (uint32_t)(size - start);
        char *value = value_size < 4096 ? calloc(1, value_size + 1) : NULL;
        if (value) {
            memcpy(value, data + start, SB_MIN(size - start, value_size));
            check_printing(&(struct snapbus_item){"k", description, value, {.size = value_size}});
        }
        free(value);
    }
    sb_type_deinit(&type);
    sb_type_deinit(&again);
    free(description);
    return 0;
}
