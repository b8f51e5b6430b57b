// The bits of backends/splitmix.py. Number i needs only the key and i, so no thread waits.

#include "arrays.cuh"

DEVICE u64 random_bits(u64 key, i64 index) {
    u64 bits = key + u64(index + 1) * 0x9E3779B97F4A7C15ull;
    bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9ull;
    bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EBull;
    return bits ^ (bits >> 31);
}

struct Dropout {
    const u64* key;
    u64 threshold;  // ⌈p · 2²⁴⌉
    double boost;   // 1 / (1 − p)
};

// The factors of one dropout, with the key read once.
struct Factors {
    u64 key;
    unsigned threshold;
    real boost;

    DEVICE Factors(Dropout dropout)
        : key(dropout.key ? *dropout.key : 0), threshold(dropout.threshold), boost(dropout.boost) {}

    DEVICE real operator[](i64 index) const {
        return unsigned(random_bits(key, index) >> 40) < threshold ? 0 : boost;
    }
};
