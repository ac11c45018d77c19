/* Prints numbers in decimal. A frame can hold a million, and fprintf() is slow for that. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

void decimal_print(FILE *out, uint64_t number);

/* The fewest digits that read back as that finite number, or with `narrow` as that f32. */
void decimal_print_float(FILE *out, double number, bool narrow);
