// Takes the place of the backend's threads.cuh, and of what CUDA C++ has built in.

#include "fibers.h"

#define __device__
#define DEVICE inline
#define RARELY_USED inline

#define ENTRY(name, Struct, threads, ...)                                           \
    static void name##_body(const Struct& given);                                   \
    extern "C" const EntryPoint name = {                                            \
        [](const void* given) { name##_body(*static_cast<const Struct*>(given)); }, \
        sizeof(Struct), threads};                                                   \
    static void name##_body(const Struct& given)

constexpr int WARP = 32;

#define memcpy __builtin_memcpy
#define __ffs __builtin_ffs

namespace math {
#define OF_ONE(name)                                                                \
    inline float name(float x) { return __builtin_##name##f(x); }                   \
    inline double name(double x) { return __builtin_##name(x); }
#define OF_TWO(name)                                                                \
    inline float name(float x, float y) { return __builtin_##name##f(x, y); }       \
    inline double name(double x, double y) { return __builtin_##name(x, y); }
OF_ONE(exp) OF_ONE(expm1) OF_ONE(log) OF_ONE(log1p) OF_ONE(sqrt) OF_ONE(sin) OF_ONE(cos)
OF_ONE(tanh) OF_ONE(erf) OF_ONE(floor) OF_ONE(ceil) OF_ONE(rint) OF_ONE(fabs)
OF_TWO(pow) OF_TWO(fmod) OF_TWO(fmax) OF_TWO(copysign)
inline float fma(float x, float y, float z) { return __builtin_fmaf(x, y, z); }
inline double fma(double x, double y, double z) { return __builtin_fma(x, y, z); }
inline float ldexp(float x, int exponent) { return __builtin_ldexpf(x, exponent); }
template <class T> T cospi(T x) { return __builtin_cosl(3.14159265358979323846L * x); }
}  // namespace math
using namespace math;

template <class T> T* shared_memory() { return static_cast<T*>(block_memory); }

inline void sync_block() { wait_for_block(); }

template <class T> T shuffle(T value, int distance) {
    unsigned long long word = 0;
    memcpy(&word, &value, sizeof value);
    word = exchange_in_warp(word)[(threadIdx.x % WARP) ^ distance];
    memcpy(&value, &word, sizeof value);
    return value;
}

inline unsigned ballot(bool vote) {
    const unsigned long long* votes = exchange_in_warp(vote);
    unsigned bits = 0;
    for (int lane = 0; lane < WARP; lane++) bits |= votes[lane] << lane;
    return bits;
}

inline void sync_blocks(unsigned long long* arrivals, unsigned long long expected) {
    wait_for_blocks(arrivals, expected);
}

template <class T> T load_fresh(const T* address) { return *address; }

inline void store_maximum(unsigned long long* target, unsigned long long value) {
    if (value > *target) *target = value;
}

inline bool claim(unsigned long long* flag, unsigned long long value) {
    return *flag == 0 && (*flag = value, true);
}
