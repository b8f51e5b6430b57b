// Replaces the backend's tensor_cores.cuh. The layouts are those of NVIDIA's PTX manual.

inline unsigned pack_float16(float first, float second) {
    _Float16 halves[] = {_Float16(first), _Float16(second)};
    unsigned pair;
    memcpy(&pair, halves, sizeof pair);
    return pair;
}

inline unsigned round_to_bfloat16(float x) {
    unsigned bits = same_bits<unsigned>(x);
    return x != x ? 0x7FFF : (bits + 0x7FFF + (bits >> 16 & 1)) >> 16;
}

inline unsigned pack_bfloat16(float first, float second) {
    return round_to_bfloat16(first) | round_to_bfloat16(second) << 16;
}

template <bool TRANSPOSED> void load_matrices(unsigned (&pairs)[4], const void* row) {
    if (!starts_quad(row)) __builtin_trap();
    auto rows = reinterpret_cast<const unsigned short* const*>(exchange_in_warp(u64(row)));
    int group = threadIdx.x % WARP / 4, column = threadIdx.x % 4 * 2;
    for (int matrix = 0; matrix < 4; matrix++) {
        auto load = [&](int j) -> unsigned {
            return TRANSPOSED ? rows[8 * matrix + j][group] : rows[8 * matrix + group][j];
        };
        pairs[matrix] = load(column) | load(column + 1) << 16;
    }
}

// Call `use` with a function from (row, k) to an element of the 8 × 16 matrix that the lanes give.
template <class Use> void gather_rows(unsigned left, unsigned right, Use use) {
    const u64* words = exchange_in_warp(left | u64(right) << 32);
    use([=](int row, int k) {
        u64 word = words[4 * row + k % 8 / 2];
        return same_bits<float>(unsigned(word >> (k / 8 * 32 + k % 2 * 16)) << 16);
    });
}

inline void multiply_matrices(const unsigned (&a)[4], const unsigned* b, float* upper,
                              float* lower) {
    int group = threadIdx.x % WARP / 4, column = threadIdx.x % 4 * 2;
    float a_rows[2][16];
    for (int i = 0; i < 2; i++)
        gather_rows(a[i], a[i + 2], [&](auto element) {
            for (int k = 0; k < 16; k++) a_rows[i][k] = element(group, k);
        });
    gather_rows(b[0], b[1], [&](auto element) {
        for (int j = 0; j < 2; j++)
            for (int k = 0; k < 16; k++) {
                upper[j] += a_rows[0][k] * element(column + j, k);
                lower[j] += a_rows[1][k] * element(column + j, k);
            }
    });
}
