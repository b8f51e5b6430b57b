// Entries whose dtype is known only at run time. All threads take the same branch, so it is cheap.

#include "arrays.cuh"

enum Type { BOOL, INT64, FLOAT32, FLOAT64, NUMBER };  // a NUMBER stands in for a whole array

constexpr Type REAL_TYPE =
    IS_FLOAT<real> ? (sizeof(real) == 4 ? FLOAT32 : FLOAT64) : (sizeof(real) == 1 ? BOOL : INT64);

// A float is truncated, or is −2⁶³ if it does not fit.
template <class T> DEVICE i64 to_int64(T value) {
    if constexpr (IS_FLOAT<T>) return fabs(value) < T(0x1p63) ? i64(value) : SMALLEST;
    else return value;
}

DEVICE real load(i64 type, const char* address) {
    switch (type) {
        case BOOL: return *reinterpret_cast<const bool*>(address);
        case INT64: return *reinterpret_cast<const i64*>(address);
        case FLOAT32: return *reinterpret_cast<const float*>(address);
        default: return *reinterpret_cast<const double*>(address);
    }
}

template <class T> DEVICE void store(i64 type, char* address, T value) {
    switch (type) {
        case BOOL: *reinterpret_cast<bool*>(address) = value != 0; break;
        case INT64: *reinterpret_cast<i64*>(address) = to_int64(value); break;
        case FLOAT32: *reinterpret_cast<float*>(address) = value; break;
        default: *reinterpret_cast<double*>(address) = value;
    }
}
