/* What the kernels need to know about the processor. */
#include <stdint.h>

#ifdef _OPENMP
#define HAS_OPENMP 1
#else
#define HAS_OPENMP 0
#endif

#ifdef __x86_64__
#include <xmmintrin.h>
#define has_avx2() (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
#define has_avx512()                                                                          \
    (has_avx2() && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") && \
     __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl"))
#define FLUSH_RESULTS 0x8000
#define FLUSH_INPUTS 0x0040
#define get_float_mode() _mm_getcsr()
#define set_float_mode(mode) _mm_setcsr(mode)
#else
#define has_avx2() 0
#define has_avx512() 0
/* Arm has one bit for both, so a kernel that must see subnormal inputs flushes nothing. */
#define FLUSH_RESULTS 0
#define FLUSH_INPUTS (1 << 24)
static inline uint64_t get_float_mode(void) {
    uint64_t mode;
    __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
    return mode;
}
static inline void set_float_mode(uint64_t mode) { __asm__ volatile("msr fpcr, %0" : : "r"(mode)); }
#endif

/* Before version 12, MinGW-w64 puts x87 routines in place of these three, and they lose digits on
 * large arguments. The import table still holds those of Windows, which Python uses. */
#ifdef __MINGW32__
#include <math.h>
extern double (*__imp_sin)(double), (*__imp_cos)(double), (*__imp_pow)(double, double);
#define sin(x) __imp_sin(x)
#define cos(x) __imp_cos(x)
#define pow(x, y) __imp_pow(x, y)
#endif
