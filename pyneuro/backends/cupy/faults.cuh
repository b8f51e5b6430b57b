// A kernel cannot raise an error. It leaves a note, which faults.py raises at the next read.

#include "arrays.cuh"

enum FaultKind { NO_FAULT, BAD_INDEX, BAD_TOKEN, BAD_TARGET, ZERO_DIVISOR };

struct Fault {
    u64 kind;
    i64 value, limit;

    // Only the first note is kept.
    DEVICE void report(i64 new_kind, i64 new_value, i64 new_limit) {
        if (claim(&kind, new_kind)) {
            value = new_value;
            limit = new_limit;
        }
    }

    // Whether 0 ≤ id < count. If not, it is reported, and must not be used.
    DEVICE bool in_range(i64 new_kind, i64 id, i64 count) {
        if (0 <= id && id < count) return true;
        report(new_kind, id, count);
        return false;
    }
};
