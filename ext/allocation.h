/* Memory from the operating system, and telling the address sanitizer how much of it is in use. */
#pragma once
#include <stdlib.h>
#ifdef __linux__
#include <sys/mman.h>
#endif

/* Memory that starts on a cache line, or NULL. Large blocks ask for huge pages, which map evenly
 * onto the caches and take one page fault in place of 512. */
#define HUGE_PAGE (2 << 20)
#ifdef _WIN32
#include <malloc.h>
#define allocate(bytes) _aligned_malloc(bytes, 64)
#define release _aligned_free
#else
static inline void *allocate(size_t bytes) {
    void *memory;
    if (posix_memalign(&memory, bytes >= HUGE_PAGE ? HUGE_PAGE : 64, bytes)) return NULL;
#ifdef MADV_HUGEPAGE
    if (bytes >= HUGE_PAGE) madvise(memory, bytes, MADV_HUGEPAGE);
#endif
    return memory;
}
#define release free
#endif

/* Blocks are rounded up, shared and used again, all of which would hide an array's ends from the
 * sanitizer. In other builds these do nothing. */
#if SANITIZED
#include <sanitizer/asan_interface.h>
#define forbid __asan_poison_memory_region
#define permit __asan_unpoison_memory_region
#else
#define forbid(memory, bytes) ((void)0)
#define permit(memory, bytes) ((void)0)
#endif
