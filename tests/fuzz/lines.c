/* The input of `snapbus load`. */
#include "fuzz.h"

#include "values/lines.h"
#include "values/parse.h"

static int take(void *context, const struct json fields[SLOT_FIELDS])
{
    struct sb_buffer *value = context;
    const char *description = json_string_value(fields[TYPE].tree);
    const snapbus_type *type = type_find(description ? description : "json");
    if (!type || !fields[VALUE].tree || snapbus_type_layout(type)->size > 1 << 16)
        return 0;
    int r = value_from_json(type, &fields[VALUE], value);
    if (r == 0 && value->size)
        check_printing(&(struct snapbus_item){
            "k", description ? description : "json", value->data, {.size = (uint32_t)value->size}});
    return r;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct sb_buffer value = {0};
    struct line_reader reader = {
        .input = {.fd = memory_file(data, size), .limit = 2048}, .take = take, .context = &value};
    while (line_read(&reader) > 0)
        continue;
    close(reader.input.fd);
    line_reader_deinit(&reader);
    sb_buffer_free(&value);
    return 0;
}
