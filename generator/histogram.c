/* This histogram has a fixed size, with 128 buckets for each power of two. */
#include "generator.h"

#include <inttypes.h>
#include <stdio.h>

/* Returns how many low bits of the value its bucket ignores. */
static int shift_of(uint64_t value)
{
    const int highest_bit = 63 - __builtin_clzll(value | 1U);
    return highest_bit > BUCKET_BITS ? highest_bit - BUCKET_BITS : 0;
}

void histogram_add(struct histogram *histogram, int64_t nanoseconds)
{
    const uint64_t value = nanoseconds > 0 ? (uint64_t)nanoseconds : 0;
    const int shift = shift_of(value);
    histogram->counts[((uint64_t)shift << BUCKET_BITS) + (value >> shift)]++;
}

/* Prints each bucket that is in use, as MIDDLE=COUNT. */
void histogram_print(const struct histogram *histogram)
{
    for (uint64_t bucket = 0; bucket < BUCKETS; bucket++) {
        if (histogram->counts[bucket] > 0) {
            const uint64_t octave = bucket >> BUCKET_BITS;
            const uint64_t shift = octave > 1 ? octave - 1 : 0;
            const uint64_t lowest = (bucket - (shift << BUCKET_BITS)) << shift;
            const uint64_t middle = lowest + ((UINT64_C(1) << shift) / 2);
            printf("%" PRIu64 "=%" PRIu64 " ", middle, histogram->counts[bucket]);
        }
    }
    puts("");
}
