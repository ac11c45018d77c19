#include "values/number.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "values/decimal.h"

enum { TEXT_MAX = 1100 }; /* the longest exact decimal form of an f64 fits */

static int fail_range(const struct snapbus_layout *node, const char *text)
{
    return sb_fail(ERANGE, "%.40s is out of the range of %c%u", text,
                   "uif"[node->kind - SNAPBUS_KIND_UNSIGNED], 8 * node -> size);
}

/* Works on the digits, so that 1e3 and 5.0 are integers and 1.00000000000000000001 is none. */
static int parse_integer(const struct snapbus_layout *node, const char *text, void *value)
{
    bool negative = *text == '-';
    const char *at = text + (negative || *text == '+');
    const char *exponent = at + strcspn(at, "eE");
    long shift = *exponent ? strtol(exponent + 1, NULL, 10) : 0;
    long whole = (long)strcspn(at, ".eE") + SB_MIN(SB_MAX(shift, -2 * TEXT_MAX), 2 * TEXT_MAX);
    uint64_t magnitude = 0;
    bool overflow = false;
    for (; at < exponent || whole > 0; whole--) {
        at += *at == '.';
        unsigned digit = at < exponent ? (unsigned)(*at++ - '0') : 0;
        if (digit > 9 || (digit && whole <= 0))
            return sb_fail(EINVAL, "%.40s is not an integer", text);
        if (whole > 0)
            overflow |= __builtin_mul_overflow(magnitude, 10, &magnitude) ||
                        __builtin_add_overflow(magnitude, digit, &magnitude);
    }
    uint64_t most = UINT64_MAX >> (64 - 8 * node->size);
    if (node->kind == SNAPBUS_KIND_SIGNED)
        most = most / 2 + negative;
    else if (negative)
        most = 0;
    if (overflow || magnitude > most)
        return fail_range(node, text);
    magnitude = negative ? 0 - magnitude : magnitude;
    memcpy(value, &magnitude, node->size);
    return 0;
}

static int parse_name(const struct snapbus_layout *node, const char *name, size_t size, void *value)
{
    char known[128] = "";
    for (uint32_t i = 0; i < node->enumerator_count; i++) {
        const struct snapbus_enumerator *each = &node->enumerators[i];
        if (strlen(each->name) == size && memcmp(each->name, name, size) == 0) {
            memcpy(value, &each->value, node->size);
            return 0;
        }
        size_t used = strlen(known);
        snprintf(known + used, sizeof known - used, "%s%s", i ? ", " : "", each->name);
    }
    return sb_fail(EINVAL, "'%.*s' is none of: %s", (int)SB_MIN(size, 40U), name, known);
}

int number_parse(const struct snapbus_layout *node, const char *text, size_t size, void *value)
{
    if (node->enumerators && size && (isalpha((unsigned char)*text) || *text == '_'))
        return parse_name(node, text, size, value);
    char copy[TEXT_MAX + 1];
    if (size > TEXT_MAX)
        return sb_fail(EINVAL, "a number is over the limit of %d characters", TEXT_MAX);
    sb_copy_text(copy, text, size);
    char *end;
    errno = 0;
    double wide = node->size == sizeof(float) ? strtof(copy, &end) : strtod(copy, &end);
    if (end == copy || end != copy + size || isspace((unsigned char)*copy) || strpbrk(copy, "xX("))
        return sb_fail(EINVAL, "'%.40s' is not a number", copy);
    if (node->kind != SNAPBUS_KIND_FLOAT)
        return parse_integer(node, copy, value);
    if (errno && isinf(wide))
        return fail_range(node, copy);
    float narrow = (float)wide;
    memcpy(value, node->size == sizeof narrow ? (void *)&narrow : (void *)&wide, node->size);
    return 0;
}

static uint64_t load_integer(const struct snapbus_layout *node, const void *value)
{
    uint64_t bits = 0;
    memcpy(&bits, value, node->size);
    uint64_t sign = node->kind == SNAPBUS_KIND_SIGNED ? UINT64_C(1) << (8 * node->size - 1) : 0;
    return (bits ^ sign) - sign;
}

static const char *name_of(const struct snapbus_layout *node, uint64_t bits)
{
    for (uint32_t i = 0; i < node->enumerator_count; i++)
        if ((uint64_t)node->enumerators[i].value == bits)
            return node->enumerators[i].name;
    return NULL;
}

double number_value(const struct snapbus_layout *node, const void *value)
{
    float narrow;
    double wide;
    if (node->kind == SNAPBUS_KIND_SIGNED)
        return (double)(int64_t)load_integer(node, value);
    if (node->kind != SNAPBUS_KIND_FLOAT)
        return (double)load_integer(node, value);
    if (node->size == sizeof narrow)
        return *(float *)memcpy(&narrow, value, sizeof narrow);
    return *(double *)memcpy(&wide, value, sizeof wide);
}

void number_print(FILE *out, const struct snapbus_layout *node, const void *value, bool quote)
{
    const char *mark = quote ? "\"" : "";
    if (node->kind == SNAPBUS_KIND_FLOAT) {
        double number = number_value(node, value);
        if (isfinite(number))
            decimal_print_float(out, number, node->size == sizeof(float));
        else
            fprintf(out, "%s%s%s%s", mark, number < 0 ? "-" : "",
                    isnan(number) ? "NaN" : "Infinity", mark);
        return;
    }
    uint64_t bits = load_integer(node, value);
    const char *name = name_of(node, bits);
    if (name)
        fprintf(out, "%s%s%s", mark, name, mark);
    else if (bits <= INT64_MAX)
        decimal_print(out, bits);
    else if (node->kind == SNAPBUS_KIND_SIGNED)
        fprintf(out, "%" PRId64, (int64_t)bits);
    else
        fprintf(out, "%s%" PRIu64 "%s", mark, bits, mark);
}
