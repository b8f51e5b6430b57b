# Making kernel calls: without the GIL, with a team of threads, and with subnormals flushed.


cdef class Workspace:
    """A team's working memory. Each Python thread that is inside a kernel holds one."""

    cdef Team team

    def __dealloc__(self):
        release(self.team.shared.memory)
        release(self.team.partials.memory)
        for thread in range(MAX_THREADS):
            release(self.team.private[thread].memory)


cdef list idle_workspaces = []
cdef bint forked = False

cdef struct Call:
    KernelFunction function
    uint64_t flush
    int threads
    Arg* args


cdef inline Workspace take_workspace():
    return idle_workspaces.pop() if idle_workspaces else Workspace()


cdef int run_calls(const Call* calls, Py_ssize_t count, bint alone) except -1:
    """Subnormal numbers are many times slower on some processors, so kernels flush them to 0."""
    cdef Workspace workspace = take_workspace()
    cdef Team* team = &workspace.team
    cdef Py_ssize_t i
    team.callers_mode, team.unheeded_cycles = get_float_mode(), 0
    try:
        with nogil:
            for i in range(count):
                team.threads = 1 if alone or forked else calls[i].threads
                if i == 0 or calls[i].flush != calls[i - 1].flush:
                    set_float_mode(team.callers_mode | calls[i].flush)
                calls[i].function(calls[i].args, team)
    finally:
        set_float_mode(team.callers_mode)
        idle_workspaces.append(workspace)
    return 0


def after_fork():
    """OpenMP's threads do not survive a fork, and the child would wait for them for ever."""
    global forked
    forked = True


def threads_now(int threads):
    """How many of these threads the next call may use: fewer after a fork, or when crowded."""
    cdef Workspace workspace = take_workspace()
    idle_workspaces.append(workspace)
    return 1 if forked else threads_allowed(&workspace.team.crowding, threads)
