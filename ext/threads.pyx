# Sharing work between threads. A kernel cuts its work into items by shape alone, and no sum
# crosses an item, so the result has the same bits on any number of threads.

ctypedef void (*Task)(
    const void* job, Py_ssize_t start, Py_ssize_t stop, real* scratch
) noexcept nogil

# In processor cycles:
cdef enum:
    THREAD_COST = 9000  # the work that repays waking one more thread
    ROUND_CYCLES = 50000000  # a thread's work between two looks for Ctrl-C


cdef inline int threads_for(Team* team, double cycles) noexcept nogil:
    cdef int most = threads_allowed(&team.crowding, team.threads)
    return <int>max(1.0, min(<double>most, cycles / THREAD_COST))


cdef int heed_signals(Team* team) except -1 with gil:
    """Let Python run its signal handlers, in its own floating-point mode. Ctrl-C's raises."""
    cdef uint64_t mode = get_float_mode()
    team.unheeded_cycles = 0
    set_float_mode(team.callers_mode)
    PyErr_CheckSignals()
    set_float_mode(mode)
    return 0


cdef inline void take_turn(
    Team* team, Task task, const void* job, Py_ssize_t items, int threads, int thread,
    Py_ssize_t done, Py_ssize_t count,
) noexcept nogil:
    """One thread does up to `count` more of its own items."""
    cdef Py_ssize_t start = items * thread // threads + done
    cdef Py_ssize_t stop = min(start + count, items * (thread + 1) // threads)
    if start < stop:
        task(job, start, stop, <real*>team.private[thread].memory)


cdef void take_round(
    Team* team, Task task, const void* job, Py_ssize_t items, int threads,
    Py_ssize_t done, Py_ssize_t count,
) noexcept nogil:
    """All the threads take a turn at once, in the kernel's floating-point mode."""
    cdef uint64_t own_mode, mode = get_float_mode()
    cdef double own_start, started = now(), busy = 0
    # libgomp ends the threads that a smaller region leaves out, and must then start them again.
    # So every region has the same size, and a thread beyond `threads` has no items.
    cdef int thread, region_size = max(threads, threads_allowed(&team.crowding, team.threads))
    set_float_mode(team.callers_mode)  # a new thread inherits this, and PyTorch may use it too
    for thread in prange(threads, num_threads=region_size, schedule="static"):
        own_mode = get_float_mode()
        own_start = now()
        set_float_mode(mode)
        take_turn(team, task, job, items, threads, thread, done, count)
        set_float_mode(own_mode)
        busy += now() - own_start
    set_float_mode(mode)
    note_saving(&team.crowding, threads, busy - (now() - started))


cdef int share(
    Team* team, Task task, const void* job, Py_ssize_t items, double cycles, Py_ssize_t scratch=0
) except -1 nogil:
    """Run `task` on items [0, items), which cost roughly `cycles` in all.

    Each thread gets one run of neighbouring items. Consecutive kernels thus give a thread the
    same rows, which are still in its core's cache. Long work goes in rounds, between which
    Ctrl-C can stop it.
    """
    cdef int threads = <int>min(threads_for(team, cycles), items), thread
    cdef Py_ssize_t done = 0, count = items
    if cycles > ROUND_CYCLES:
        count = <Py_ssize_t>(items * (ROUND_CYCLES / cycles)) + 1
    for thread in range(threads):
        reserve(&team.private[thread], scratch)
    while done * threads < items:
        if team.unheeded_cycles >= ROUND_CYCLES:
            heed_signals(team)
        if threads == 1:
            take_turn(team, task, job, items, 1, 0, done, count)
        else:
            take_round(team, task, job, items, threads, done, count)
        team.unheeded_cycles += cycles if count >= items else ROUND_CYCLES
        done += count
    return 0


cdef inline int share_rows(
    Team* team, Task task, const Arg* args, double vector_cycles
) except -1 nogil:
    """Share out the rows of the first argument."""
    cdef Py_ssize_t rows = args[0].shape[0]
    return share(team, task, args, rows, rows * 40.0 + args[0].size * vector_cycles / LANES)
