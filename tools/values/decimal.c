#include "values/decimal.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { TEXT_BYTES = 32 };

void decimal_print(FILE *out, uint64_t number)
{
    if (number >= 10)
        decimal_print(out, number / 10);
    fputc_unlocked('0' + (int)(number % 10), out);
}

/* Most readers of JSON take an f32 by way of a double, so that must work as well. */
static bool reads_back(const char *text, double number, bool narrow)
{
    double read = strtod(text, NULL);
    if (narrow)
        return (float)read == number && strtof(text, NULL) == number;
    return read == number;
}

/* Gives the form "d.ddde+xx". Fewer digits than FLT_DIG or DBL_DIG show as zeros at the end. */
static void shortest(char text[TEXT_BYTES], double number, bool narrow)
{
    int digits = narrow ? FLT_DIG : DBL_DIG;
    if (number < (narrow ? FLT_MIN : DBL_MIN))
        digits = 1;
    for (; digits <= DBL_DECIMAL_DIG; digits++) {
        snprintf(text, TEXT_BYTES, "%#.*e", digits - 1, number);
        if (reads_back(text, number, narrow))
            return;
        /* Above a power of two the gap is wider, so the farther neighbour can still read back. */
        bool is_power_of_two = frexp(number, &(int){0}) == 0.5;
        if (!is_power_of_two || digits == 1 || text[digits] == '9')
            continue;
        text[digits]++;
        if (reads_back(text, number, narrow))
            return;
    }
}

static void print_any(FILE *out, double magnitude, bool narrow)
{
    static const char zeros[] = "0000000000000000";
    char text[TEXT_BYTES];
    shortest(text, magnitude, narrow);
    char *end = strchr(text, 'e');
    int exponent = (int)strtol(end + 1, NULL, 10);
    while (end[-1] == '0')
        end--;
    *end = '\0';
    const char *rest = text + 2;
    int more = (int)(end - rest);
    if (exponent < -4 || exponent >= 16)
        fprintf(out, "%c%s%se%+03d", *text, more ? "." : "", rest, exponent);
    else if (exponent < 0)
        fprintf(out, "0.%.*s%c%s", -exponent - 1, zeros, *text, rest);
    else if (more <= exponent)
        fprintf(out, "%c%s%.*s.0", *text, rest, exponent - more, zeros);
    else
        fprintf(out, "%c%.*s.%s", *text, exponent, rest, rest + exponent);
}

/* Prints what print_any() does, for an f32 from 1e-4 to 1e6. It needs at most 12 decimal places,
 * and an f32 times 1e12 is exact in a double. So the rounding is snprintf()'s, and the quotient is
 * strtod()'s. */
static void print_ordinary_f32(FILE *out, double magnitude)
{
    int64_t scale = 1;
    double scaled;
    do {
        scale *= 10;
        scaled = rint(magnitude * (double)scale);
    } while ((float)(scaled / (double)scale) != magnitude);
    int64_t whole = (int64_t)scaled / scale;
    int64_t fraction = (int64_t)scaled % scale;
    decimal_print(out, (uint64_t)whole);
    fputc_unlocked('.', out);
    for (int64_t place = scale / 10; place > 1 && place > fraction; place /= 10)
        fputc_unlocked('0', out);
    decimal_print(out, (uint64_t)fraction);
}

void decimal_print_float(FILE *out, double number, bool narrow)
{
    double magnitude = fabs(number);
    if (signbit(number))
        fputc_unlocked('-', out);
    if (magnitude == 0)
        fputs_unlocked("0.0", out);
    else if (narrow && magnitude >= 1e-4 && magnitude < 1e6)
        print_ordinary_f32(out, magnitude);
    else
        print_any(out, magnitude, narrow);
}
