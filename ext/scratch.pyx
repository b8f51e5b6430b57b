# Working memory that lasts from call to call, so that a kernel seldom has to allocate.


cdef real* reserve(Scratch* scratch, Py_ssize_t entries) except NULL nogil:
    """This much working memory. What it held before may be lost."""
    cdef Py_ssize_t size = entries * REAL_BYTES
    if size > scratch.size or scratch.memory == NULL:
        release(scratch.memory)
        scratch.size = round_up(size + 1, HUGE_PAGE)
        scratch.memory = allocate(scratch.size)
        if scratch.memory == NULL:
            with gil:
                raise MemoryError(f"a kernel could not get {size:,} bytes of working memory")
    permit_only(scratch.memory, size, scratch.size)
    return <real*>scratch.memory
