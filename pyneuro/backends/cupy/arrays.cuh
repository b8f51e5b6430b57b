// Numbers and arrays, as every kernel sees them. Sizes and offsets have 64 bits.
//
// Each source is compiled once for each dtype that it meets, which is called `real` here.

#include "launch.cuh"

using i64 = long long;
using u64 = unsigned long long;
using real = REAL;

template <class T> struct Widest {
    using type = i64;
};
template <> struct Widest<float> {
    using type = double;
};
template <> struct Widest<double> {
    using type = double;
};
using wide = Widest<real>::type;  // in which long sums are kept

template <class T> constexpr bool IS_FLOAT = T(0.5) != T(0) && T(0.5) != T(1);
constexpr i64 LARGEST = 0x7FFFFFFFFFFFFFFFll, SMALLEST = -LARGEST - 1;
constexpr int THREADS = 256;  // in a block, unless a kernel says otherwise

template <class To, class From> DEVICE To same_bits(From value) {
    To result;
    memcpy(&result, &value, sizeof result);
    return result;
}

DEVICE float infinity() { return same_bits<float>(0x7F800000); }
template <class T> DEVICE bool is_nan(T x) { return x != x; }

// The larger and the smaller number. NaN wins.
template <class T> DEVICE T maximum(T a, T b) { return a > b || is_nan(a) ? a : b; }
template <class T> DEVICE T minimum(T a, T b) { return a < b || is_nan(a) ? a : b; }

// Integers wrap round on overflow, which C++ promises only for unsigned ones.
template <class T> DEVICE T add(T a, T b) { return a + b; }
template <class T> DEVICE T subtract(T a, T b) { return a - b; }
template <class T> DEVICE T multiply(T a, T b) { return a * b; }
DEVICE i64 add(i64 a, i64 b) { return u64(a) + u64(b); }
DEVICE i64 subtract(i64 a, i64 b) { return u64(a) - u64(b); }
DEVICE i64 multiply(i64 a, i64 b) { return u64(a) * u64(b); }

// How many pieces of `size` it takes to cover `count`.
DEVICE i64 pieces(i64 count, i64 size) { return (count + size - 1) / size; }

// This thread's number in the whole grid.
DEVICE i64 thread_number() { return i64(blockIdx.x) * blockDim.x + threadIdx.x; }

// Four neighbours, which one instruction can move if they start at a multiple of 16 bytes.
struct alignas(16) Quad {
    real at[4];
};
DEVICE bool starts_quad(const void* address) { return reinterpret_cast<u64>(address) % 16 == 0; }

// Arrays with any strides. A step is a stride counted in entries, and may be 0 or negative.

template <class T> struct Vector {
    T* data;
    i64 step;
    DEVICE T& operator[](i64 i) const { return data[i * step]; }
};

template <class T> struct Matrix {
    T* data;
    i64 row_step, column_step;
    DEVICE Vector<T> operator[](i64 row) const { return {data + row * row_step, column_step}; }
};

// Arrays whose last axis has no gaps.

template <class T> struct Rows {
    T* data;
    i64 step;
    DEVICE T* operator[](i64 row) const { return data + row * step; }
};

template <class T> struct Sequence {
    T* data;
    i64 time_step, row_step;
    DEVICE Rows<T> operator[](i64 t) const { return {data + t * time_step, row_step}; }
};
