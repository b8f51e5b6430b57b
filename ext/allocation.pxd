# allocation.h as Cython sees it.

cdef extern from "allocation.h" nogil:
    enum:
        HUGE_PAGE
        SANITIZED

    void* allocate(size_t size)
    void release(void* memory)
    void forbid(const void* memory, size_t size)
    void permit(const void* memory, size_t size)


cdef inline void permit_only(void* block, size_t used, size_t size) noexcept nogil:
    """Make it an error, in a sanitized build, to touch any but a block's first `used` bytes."""
    permit(block, used)
    forbid(<char*>block + used, size - used)
