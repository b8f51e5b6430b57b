# Arrays whose memory is used again.
#
# A training step asks for the same sizes every time. Memory fresh from the operating system
# costs a page fault for every 4 KB, which can take longer than the arithmetic done in it, so
# freed blocks wait here. The one freed last goes out first: it is likely still in the cache.
# The GIL guards the lists, so there is no lock for a fork to leave held.

from pyneuro.backends import machine

cdef enum:
    SIZE_CLASSES = 256
    MEGABYTE = 1 << 20
    MOST_WAITING = 2048  # megabytes

cdef void* waiting[SIZE_CLASSES]  # linked lists; a waiting block starts with the next one's address
cdef size_t bytes_waiting = 0, bytes_in_use = 0, most_in_use = 0
cdef size_t bytes_in_arrays = 0  # those in use, less the rounding, which is never touched
cdef size_t bytes_unchecked = 0  # taken from the operating system since it was last asked
cdef size_t UNCHECKED_BYTES = machine.UNCHECKED_BYTES


cdef inline size_t class_bytes(int size_class) noexcept:
    """Sizes go up in four steps for each doubling, so under a fifth of a block is wasted."""
    return <size_t>(4 + size_class % 4) << (4 + size_class // 4)


cdef int class_of(size_t size) noexcept:
    cdef int size_class = 0
    while class_bytes(size_class + 4) < size:
        size_class += 4
    while class_bytes(size_class) < size:
        size_class += 1
    return size_class


cdef void release_waiting(size_t allowed) noexcept:
    """Give blocks back to the operating system, largest first, until few enough are left."""
    global bytes_waiting
    cdef void* block
    cdef int size_class
    for size_class in range(SIZE_CLASSES - 1, -1, -1):
        while bytes_waiting > allowed and waiting[size_class] != NULL:
            block = waiting[size_class]
            waiting[size_class] = (<void**>block)[0]
            bytes_waiting -= class_bytes(size_class)
            release(block)


def release_spare_memory():
    """Give all the waiting blocks back, so that the operating system counts them as free."""
    release_waiting(0)


cdef class Block:
    """Owns an array's memory, and hands it back when the last view of it goes."""

    cdef void* memory
    cdef size_t size
    cdef int size_class

    def __dealloc__(self):
        global bytes_waiting, bytes_in_use, bytes_in_arrays
        if self.memory != NULL:
            permit_only(self.memory, sizeof(void*), class_bytes(self.size_class))
            (<void**>self.memory)[0] = waiting[self.size_class]
            waiting[self.size_class] = self.memory
            bytes_waiting += class_bytes(self.size_class)
            bytes_in_use -= class_bytes(self.size_class)
            bytes_in_arrays -= self.size
            if bytes_waiting > <size_t>MOST_WAITING * MEGABYTE:
                release_waiting(<size_t>MOST_WAITING * MEGABYTE)


cdef int nearest_waiting(size_t size) noexcept:
    """A size's class. For a large size, a waiting block of up to twice as much will do."""
    cdef int larger, size_class = class_of(size)
    if size >= MEGABYTE:
        for larger in range(size_class, size_class + 5):
            if waiting[larger] != NULL:
                return larger
    return size_class


cdef bint may_grow_by(size_t size) except -1:
    """Linux grants almost any request, and kills the process on first use; so ask beforehand."""
    global bytes_unchecked
    bytes_unchecked += size
    if bytes_unchecked < UNCHECKED_BYTES:
        return True
    bytes_unchecked = 0
    if machine.has_room(size, bytes_in_arrays):
        return True
    release_waiting(0)
    return machine.has_room(size, bytes_in_arrays)


cdef Block take_block(size_t size):
    global bytes_waiting, bytes_in_use, most_in_use, bytes_in_arrays
    cdef Block block = Block.__new__(Block)
    block.size, block.size_class = size, nearest_waiting(size)
    # Other threads may run during this call, so the lists are looked at afresh after it.
    if waiting[block.size_class] == NULL and not may_grow_by(size):
        return None
    size = class_bytes(block.size_class)
    cdef size_t peak = max(most_in_use, bytes_in_use + size)
    if waiting[block.size_class] != NULL:
        block.memory = waiting[block.size_class]
        waiting[block.size_class] = (<void**>block.memory)[0]
        bytes_waiting -= size
    else:
        # When sizes keep changing, hold little more than the program has ever needed at once.
        release_waiting(peak + peak // 4 + 32 * MEGABYTE - bytes_in_use - size)
        block.memory = allocate(size)
        if block.memory == NULL:
            release_waiting(0)
            return None
    bytes_in_use, most_in_use = bytes_in_use + size, peak
    bytes_in_arrays += block.size
    permit_only(block.memory, block.size, size)
    return block


def empty(shape, cnp.dtype dtype):
    """A contiguous array that starts on a cache line, with its values unset."""
    cdef cnp.npy_intp sizes[MAX_DIMS]
    cdef double size = dtype.itemsize
    cdef int axis, ndim = len(shape)
    if ndim > MAX_DIMS:
        raise ValueError(f"a tensor can have up to {MAX_DIMS} axes, not {ndim}")
    for axis in range(ndim):
        sizes[axis] = shape[axis]
        if sizes[axis] < 0:
            raise ValueError(f"a tensor cannot have a negative size, as in {tuple(shape)}")
        size *= sizes[axis]
    cdef Block block = take_block(<size_t>size) if size < 1e18 else None
    if block is None:
        raise machine.no_room_for(tuple(shape), dtype)
    array = cnp.PyArray_SimpleNewFromData(ndim, sizes, dtype.type_num, block.memory)
    cnp.set_array_base(array, block)
    return array
