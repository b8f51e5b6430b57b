// The instructions for 16-bit floats and tensor cores, in inline PTX, since NVRTC lacks mma.h.
//
// A register holds two 16-bit numbers, the first in its low half. The tests replace this header to
// run the kernels on a CPU.

// Round two numbers to the nearest float16.
DEVICE unsigned pack_float16(float first, float second) {
    unsigned short low, high;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(low) : "f"(first));
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(high) : "f"(second));
    return low | unsigned(high) << 16;
}

#if __CUDA_ARCH__ >= 800

// Round two numbers to the nearest bfloat16.
DEVICE unsigned pack_bfloat16(float first, float second) {
    unsigned pair;
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(second), "f"(first));
    return pair;
}

// A warp loads four 8 × 8 matrices from shared memory. Lane l gives the address of row l % 8 of
// matrix l / 8. Of each matrix, or of its transpose, it gets row l / 4 at columns 2 (l % 4) + {0, 1}.
template <bool TRANSPOSED> DEVICE void load_matrices(unsigned (&pairs)[4], const void* row) {
    unsigned address = __cvta_generic_to_shared(row);
    if constexpr (TRANSPOSED)
        asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                     : "=r"(pairs[0]), "=r"(pairs[1]), "=r"(pairs[2]), "=r"(pairs[3])
                     : "r"(address) : "memory");
    else
        asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                     : "=r"(pairs[0]), "=r"(pairs[1]), "=r"(pairs[2]), "=r"(pairs[3])
                     : "r"(address) : "memory");
}

// A warp computes C += A Bᵀ for A (16 × 16) and B (8 × 16) in bfloat16, and C in float32.
// With g = lane / 4, and each pair at columns c = 2 (lane % 4) and c + 1:
//     a = A[g][c], A[g + 8][c], A[g][c + 8], A[g + 8][c + 8]
//     b = B[g][c], B[g][c + 8]
//     upper = C[g][c], and lower = C[g + 8][c]
DEVICE void multiply_matrices(const unsigned (&a)[4], const unsigned* b, float* upper,
                              float* lower) {
    asm volatile("mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 "
                 "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
                 : "+f"(upper[0]), "+f"(upper[1]), "+f"(lower[0]), "+f"(lower[1])
                 : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]));
}

#endif
