// One loop for every element-wise kernel, whatever the dtypes and strides.
//
// walk.py has merged the axes that it can, so most walks have one or two. A thread takes four
// neighbours, in a single load wherever an operand's layout allows.

#include "dtypes.cuh"

constexpr int MAX_DIMS = 12;

struct Operand {
    char* data;
    i64 type;
    wide number;            // if the type is NUMBER
    i64 strides[MAX_DIMS];  // in bytes

    DEVICE bool has_quad_at(const char* address, int count) const {
        return count == 4 && type == REAL_TYPE && strides[0] == sizeof(real) &&
               starts_quad(address);
    }

    // Entries beyond `count` are 1, which upsets no operator.
    DEVICE Quad read(const char* address, int count) const {
        if (has_quad_at(address, count)) return *reinterpret_cast<const Quad*>(address);
        Quad values;
#pragma unroll
        for (int j = 0; j < 4; j++)
            values.at[j] = type == NUMBER ? real(number)
                           : j < count    ? load(type, address + j * strides[0])
                                          : real(1);
        return values;
    }

    DEVICE void write(char* address, int count, const Quad& values) const {
        if (has_quad_at(address, count)) {
            *reinterpret_cast<Quad*>(address) = values;
        } else if (type != NUMBER) {  // which here means that nobody wants this result
#pragma unroll
            for (int j = 0; j < 4; j++)
                if (j < count) store(type, address + j * strides[0], values.at[j]);
        }
    }
};

// N arrays of one shape. Axis 0 is the innermost.
template <int N> struct Walk {
    i64 rank, rows, shape[MAX_DIMS];
    Operand operands[N];

    // Find this thread's run of up to `length` entries in each operand, and say how many it has.
    DEVICE int locate(int length, char* (&addresses)[N]) const {
        i64 runs = pieces(shape[0], length);
        i64 row = rank == 1 ? i64(thread_number() >= runs) : thread_number() / runs;
        if (row >= rows) return 0;
        i64 column = (thread_number() - row * runs) * length;
#pragma unroll
        for (int i = 0; i < N; i++)
            addresses[i] = operands[i].data + column * operands[i].strides[0];
#pragma unroll 1
        for (int axis = 1; axis < rank; axis++) {
            i64 beyond = axis == rank - 1 ? 0 : row / shape[axis];
            i64 position = row - beyond * shape[axis];
#pragma unroll
            for (int i = 0; i < N; i++) addresses[i] += position * operands[i].strides[axis];
            row = beyond;
        }
        return minimum<i64>(length, shape[0] - column);
    }
};

// Call `function(entries)` at every position. It reads the first INPUTS entries and sets the rest.
template <int INPUTS, int N, class Function>
DEVICE void map(const Walk<N>& walk, Function function) {
    char* addresses[N];
    int count = walk.locate(4, addresses);
    if (count == 0) return;
    Quad quads[N];
#pragma unroll
    for (int i = 0; i < INPUTS; i++) quads[i] = walk.operands[i].read(addresses[i], count);
#pragma unroll
    for (int j = 0; j < 4; j++) {
        real entries[N];
#pragma unroll
        for (int i = 0; i < INPUTS; i++) entries[i] = quads[i].at[j];
        function(entries);
#pragma unroll
        for (int i = INPUTS; i < N; i++) quads[i].at[j] = entries[i];
    }
#pragma unroll
    for (int i = INPUTS; i < N; i++) walk.operands[i].write(addresses[i], count, quads[i]);
}
