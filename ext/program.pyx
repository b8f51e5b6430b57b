# A recorded step: kernel calls that are described once, and then run with no Python in between.

# An argument whose place is an offset into one of the arrays that each run is given.
cdef struct Move:
    Arg* arg
    Py_ssize_t slot, offset

# Passing a small step's data between cores can cost more than sharing its arithmetic saves, and
# how much depends on where the threads happen to run. The bits are the same either way, so a
# short program now and then tries the other way, and keeps the faster.
cdef struct Trials:
    bint alone
    int runs
    double usual, other  # the best times of the last few runs each way

cdef enum:
    TRIAL = 4  # runs
    TRIAL_PERIOD = 256


cdef int run_with_trials(Trials* trials, const Call* calls, Py_ssize_t count) except -1:
    cdef int phase = trials.runs // TRIAL
    trials.runs = (trials.runs + 1) % TRIAL_PERIOD
    if phase > 1:
        return run_calls(calls, count, trials.alone)
    cdef bint trying = phase == 1 and (trials.alone or trials.usual < 0.002)
    cdef double* best = &trials.other if phase else &trials.usual
    cdef double started = now()
    run_calls(calls, count, trials.alone != trying)
    best[0] = now() - started if trials.runs % TRIAL == 1 else min(best[0], now() - started)
    if trying and trials.runs == 2 * TRIAL and trials.other < trials.usual:
        trials.alone = not trials.alone
    return 0


cdef void permit_if_inside(const Arg* array, const char* arena, Py_ssize_t size) noexcept:
    """Permit the bytes from an array's lowest entry to its highest."""
    cdef Py_ssize_t reach, width = entry_bytes(array.dtype)
    cdef Py_ssize_t low = array.data - arena, high = low + width
    cdef int axis
    for axis in range(array.ndim):
        reach = (array.shape[axis] - 1) * array.steps[axis] * width
        low, high = low + min(reach, 0), high + max(reach, 0)
    if array.size and low >= 0 and high <= size:
        permit(arena + low, high - low)


cdef class Program:
    """Made from (kernel, arguments) pairs, as pyneuro/backends/program.py describes them."""

    cdef list steps  # keeps the arrays that do not move alive
    cdef Call* calls
    cdef Arg* args
    cdef Move* moves
    cdef Trials trials
    cdef Py_ssize_t move_count, slot_count

    def __cinit__(self, steps):
        cdef Py_ssize_t i, total = 1
        self.steps = list(steps)
        for _, values in self.steps:
            total += count_args(values)
        self.calls = <Call*>calloc(len(self.steps) + 1, sizeof(Call))
        self.args = <Arg*>calloc(total, sizeof(Arg))
        self.moves = <Move*>calloc(total, sizeof(Move))
        if self.calls == NULL or self.args == NULL or self.moves == NULL:
            raise MemoryError()
        cdef Arg* args = self.args
        for i, (kernel, values) in enumerate(self.steps):
            described = self.note_moves(values, args, args + len(values))
            (<Kernel?>kernel).prepare(described, args, self.calls + i)
            args += count_args(values)

    cdef tuple note_moves(self, values, Arg* args, Arg* items):
        """`values`, with an array of the right layout standing in for each one that moves."""
        cdef Py_ssize_t i
        described = []
        for i, value in enumerate(values):
            if isinstance(value, (list, tuple)):
                value = self.note_moves(value, items, NULL)
                items += len(value)
            elif hasattr(value, "slot"):
                self.moves[self.move_count] = Move(args + i, value.slot, value.offset)
                self.move_count += 1
                self.slot_count = max(self.slot_count, value.slot + 1)
                value = value.within(empty((), value.dtype))  # never read
            described.append(value)
        return tuple(described)

    def __dealloc__(self):
        free(self.calls)
        free(self.args)
        free(self.moves)

    def __call__(self, list slots):
        cdef Move move
        if len(slots) < self.slot_count:
            raise ValueError(f"a program of {self.slot_count} slots got {len(slots)} arrays")
        for move in self.moves[:self.move_count]:
            move.arg.data = <char*>cnp.PyArray_DATA(<cnp.ndarray?>slots[move.slot]) + move.offset
        if SANITIZED:
            self.run_fenced(slots[len(slots) - 1])
        else:
            run_with_trials(&self.trials, self.calls, len(self.steps))

    cdef int run_fenced(self, cnp.ndarray arena) except -1:
        """Show the address sanitizer, call by call, the only parts of the arena that are in use."""
        cdef const char* memory = <char*>cnp.PyArray_DATA(arena)
        cdef Py_ssize_t i, move = 0, size = cnp.PyArray_NBYTES(arena)
        cdef Arg* end
        try:
            for i, (_, values) in enumerate(self.steps):
                forbid(memory, size)
                end = self.calls[i].args + count_args(values)
                while move < self.move_count and self.moves[move].arg < end:
                    permit_if_inside(self.moves[move].arg, memory, size)
                    move += 1
                run_calls(self.calls + i, 1, False)
        finally:
            permit(memory, size)
        return 0
