# Implements gather, scatter and arange of backends/python/indexing.py.
#
# The idea: check every index first, so that the loops that move the entries have no checks. An
# index that is constant along the last axis moves a whole row as one run.

cdef enum Direction:
    GATHER, SCATTER, SCATTER_ADD

cdef struct Lookup:
    const Arg* table  # the array that is indexed
    const Arg* index
    const Arg* listed  # the array of the index's shape
    int axis
    Direction direction


cdef bint find_out_of_range(const Arg* ids, int64_t low, int64_t high, int64_t* bad) noexcept nogil:
    """Whether some id is outside [low, high); `bad` gets the first that is."""
    cdef int64_t buffer[BLOCK]
    cdef const int64_t* values
    cdef Arg distinct = ids[0], flat
    cdef Py_ssize_t first, i, n, size = 1
    cdef int64_t outside
    for i in range(ids.ndim):
        if ids.steps[i] == 0:  # a broadcast axis only repeats ids
            distinct.shape[i] = min(ids.shape[i], 1)
        size *= distinct.shape[i]
    flatten(&distinct, &distinct, &flat)
    for first from 0 <= first < size by BLOCK:
        n = min(<Py_ssize_t>BLOCK, size - first)
        values, outside = read_block(&flat, first, n, &buffer[0]), 0
        for i in range(n):
            outside |= (values[i] < low) | (values[i] >= high)
        for i in range(n if outside else 0):
            if not low <= values[i] < high:
                bad[0] = values[i]
                return True
    return False


cdef inline void move_entry(Direction way, stored* in_table, stored* in_list) noexcept nogil:
    if way == GATHER:
        in_list[0] = in_table[0]
    elif way == SCATTER:
        in_table[0] = in_list[0]
    elif stored is uint8_t:
        in_table[0] |= in_list[0]
    else:
        in_table[0] += in_list[0]


cdef inline void move_run_one_way(
    Direction way, Lookup job, stored* table, const int64_t* index, stored* listed, Py_ssize_t n
) noexcept nogil:
    """Move n neighbours along the last axis."""
    cdef int last = job.index.ndim - 1
    cdef Py_ssize_t j, size = job.table.shape[job.axis], jump = job.table.steps[job.axis]
    cdef Py_ssize_t table_step = 0 if job.axis == last else job.table.steps[last]
    cdef Py_ssize_t index_step = job.index.steps[last], listed_step = job.listed.steps[last]
    cdef int64_t chosen
    if index_step == 0 and table_step == 1 and listed_step == 1:
        table += (index[0] + size if index[0] < 0 else index[0]) * jump
        for j in range(n):
            move_entry(way, table + j, listed + j)
    elif index_step == 1 and table_step == 0 and listed_step == 1 and jump == 1:
        for j in range(n):
            move_entry(way, table + (index[j] + size if index[j] < 0 else index[j]), listed + j)
    else:
        for j in range(n):
            chosen = index[j * index_step]
            chosen += size if chosen < 0 else 0
            move_entry(way, table + chosen * jump + j * table_step, listed + j * listed_step)


cdef inline void move_run(
    Lookup job, stored* table, const int64_t* index, stored* listed, Py_ssize_t n
) noexcept nogil:
    cdef int way
    for way in range(3):  # this unrolls, which takes the choice out of the loops above
        if way == job.direction:
            move_run_one_way(<Direction>way, job, table, index, listed, n)


cdef void lookup_task(
    const void* data, Py_ssize_t start, Py_ssize_t stop, real* scratch
) noexcept nogil:
    cdef Lookup job = (<const Lookup*>data)[0]
    cdef Py_ssize_t position[MAX_DIMS]
    cdef Py_ssize_t n, in_table, in_index, in_list
    cdef int axis, last = job.index.ndim - 1
    cdef const int64_t* index
    cdef char* table = job.table.data
    cdef char* listed = job.listed.data
    locate(job.index, start, position)
    while start < stop:
        in_table = in_index = in_list = 0
        for axis in range(last + 1):
            in_table += 0 if axis == job.axis else position[axis] * job.table.steps[axis]
            in_index += position[axis] * job.index.steps[axis]
            in_list += position[axis] * job.listed.steps[axis]
        n = min(stop - start, job.index.shape[last] - position[last])
        index = <const int64_t*>job.index.data + in_index
        if job.table.dtype == BOOL:
            move_run(job, <uint8_t*>table + in_table, index, <uint8_t*>listed + in_list, n)
        elif job.table.dtype == INT64:
            move_run(job, <int64_t*>table + in_table, index, <int64_t*>listed + in_list, n)
        elif job.table.dtype == FLOAT32:
            move_run(job, <float*>table + in_table, index, <float*>listed + in_list, n)
        else:
            move_run(job, <double*>table + in_table, index, <double*>listed + in_list, n)
        start += n
        position[last] = 0
        for axis in range(last - 1, -1, -1):
            position[axis] += 1
            if position[axis] < job.index.shape[axis]:
                break
            position[axis] = 0


cdef void scatter_task(
    const void* data, Py_ssize_t start, Py_ssize_t stop, real* scratch
) noexcept nogil:
    """Only entries that differ before `axis` are sure not to collide, so those are the items."""
    cdef const Lookup* job = <const Lookup*>data
    cdef Py_ssize_t entries = 1
    cdef int axis
    for axis in range(job.axis, job.index.ndim):
        entries *= job.index.shape[axis]
    lookup_task(job, start * entries, stop * entries, scratch)


cdef double checked_cycles(const Lookup* job, bint wrap) except -1 nogil:
    """Refuse an index that is out of range, or else estimate the work."""
    cdef int64_t bad = 0, size = job.table.shape[job.axis]
    if find_out_of_range(job.index, -size if wrap else 0, size, &bad):
        with gil:
            raise IndexError(f"index {bad} is out of range for size {size}")
    return job.index.size * (2.0 if job.index.steps[job.index.ndim - 1] else 4.0 / LANES)


cdef int gather(const Arg* args, Team* team) except -1 nogil:
    cdef Lookup job = Lookup(&args[0], &args[2], &args[4], args[1].integer, GATHER)
    return share(team, lookup_task, &job, job.index.size, checked_cycles(&job, args[3].integer))


cdef int scatter(const Arg* args, Team* team) except -1 nogil:
    cdef Direction direction = SCATTER_ADD if args[4].integer else SCATTER
    cdef Lookup job = Lookup(&args[5], &args[2], &args[0], args[1].integer, direction)
    cdef Py_ssize_t items = min(job.index.size, 1)
    cdef int axis
    for axis in range(job.axis):
        items *= job.index.shape[axis]
    return share(team, scatter_task, &job, items, checked_cycles(&job, args[3].integer))


cdef int arange(const Arg* args, Team* team) except -1 nogil:
    cdef bint whole = args[0].dtype == INT64 and args[1].dtype == INT64
    cdef int64_t integers[BLOCK]
    cdef real floats[BLOCK]
    cdef Py_ssize_t first, i, n
    cdef Arg out
    flatten(&args[2], &args[2], &out)
    for first from 0 <= first < args[2].size by BLOCK:
        n = min(<Py_ssize_t>BLOCK, args[2].size - first)
        if whole:
            for i in range(n):
                integers[i] = args[0].integer + (first + i) * args[1].integer
            transfer(&out, first, n, &integers[0], True)
        else:
            for i in range(n):
                floats[i] = args[0].number + (first + i) * args[1].number
            transfer(&out, first, n, &floats[0], True)
    return 0
