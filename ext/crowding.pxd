# Stepping back to fewer threads while another program takes a core.
#
# Each kernel would then wait a whole time slice for the thread that was pushed off, and a step
# could take thirty times as long. So keep an account of the time that sharing saves.

from machine cimport now


# Times are in seconds.
cdef struct Crowding:
    double saved
    int limit  # on threads, or 0 for none
    double pause, until  # how long the limit lasts, and when it ends


cdef inline void note_saving(Crowding* crowding, int threads, double seconds) noexcept nogil:
    """Halve the threads for a while, if sharing has lately been slower than working alone."""
    crowding.saved = min(crowding.saved + seconds, 0.01)
    if crowding.saved < -0.01:
        if now() > crowding.until + 1:
            crowding.pause = 0.025  # it may be a passing hiccup
        crowding.pause = min(2 * crowding.pause, 2.0)
        crowding.saved, crowding.limit, crowding.until = 0, threads // 2, now() + crowding.pause


cdef inline int threads_allowed(Crowding* crowding, int threads) noexcept nogil:
    if crowding.limit and now() > crowding.until:
        crowding.limit = 0
    return min(threads, crowding.limit or threads)
