/* A JointState of 12 joints, from a C++ value to bytes and into another C++ value. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Each passes `count` messages, numbered from `first`, and returns whether all arrived whole. The
 * first call of the process makes the bus. */
bool pass_through_snapbus(const char *bus, uint32_t first, uint32_t count);
bool pass_through_protobuf(const char *bus, uint32_t first, uint32_t count);

#ifdef __cplusplus
}
#endif
