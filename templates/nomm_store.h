/* Moves values between the input's order and the kernel's, for the Python driver. */
#ifndef NOMM_STORE_H
#define NOMM_STORE_H

#include <stdint.h>

/* interface */
void gather_int32_t(const int32_t *values, const int32_t *order, int64_t count, int32_t *stored);
void gather_int16_t(const int32_t *values, const int32_t *order, int64_t count, int16_t *stored);
void find_slots(int64_t documents, const int64_t *starts, const int64_t *offsets, const int32_t *members,
                const int32_t *values, int32_t *scratch, int32_t *slots);
/* end */

#define GATHER(type)                                                                             \
  void gather_##type(const int32_t *values, const int32_t *order, int64_t count, type *stored) { \
    for (int64_t at = 0; at < count; at++) stored[at] = (type)values[order[at]];                 \
  }
GATHER(int32_t)
GATHER(int16_t)

/* Each value's place in its document's set, or -1. `scratch` has a zero for each label. */
void find_slots(int64_t documents, const int64_t *starts, const int64_t *offsets, const int32_t *members,
                const int32_t *values, int32_t *scratch, int32_t *slots) {
  for (int64_t m = 0; m < documents; m++) {
    for (int64_t at = offsets[m]; at < offsets[m + 1]; at++) scratch[members[at]] = (int32_t)(at - offsets[m]) + 1;
    for (int64_t at = starts[m]; at < starts[m + 1]; at++) slots[at] = values[at] < 0 ? -1 : scratch[values[at]] - 1;
    for (int64_t at = offsets[m]; at < offsets[m + 1]; at++) scratch[members[at]] = 0;
  }
}

#endif
