// Moving entries by position, as in backends/python/indexing.py.
//
// Atomic additions would land in another order on every run. So scatter gives each destination to
// one thread, which finds the values that belong there side by side once the index is sorted.

#include "faults.cuh"
#include "rows.cuh"
#include "walk.cuh"

template <class T> DEVICE T& entry(char* address, i64 stride = 0, i64 i = 0) {
    return *reinterpret_cast<T*>(address + i * stride);
}

// The axis that an index points into.
struct Axis {
    i64 size, stride, wrap, fault_kind;
    Fault* fault;

    // The position that an index means, or −1 if there is none.
    DEVICE i64 position(i64 index) const {
        if (wrap && -size <= index && index < 0) return index + size;
        return fault->in_range(fault_kind, index, size) ? index : -1;
    }
};

// The walk is over the index, x (which stands still along the axis) and out.
DEVICE void gather(const Walk<3>& walk, Axis axis) {
    char* at[3];
    if (!walk.locate(1, at)) return;
    i64 position = axis.position(entry<i64>(at[0]));
    entry<real>(at[2]) = position < 0 ? real(0) : entry<real>(at[1], axis.stride, position);
}

// For a short index. The walk is over the lines of the index, the values and out.
DEVICE void scatter_in_turn(const Walk<3>& walk, Axis axis, i64 n, i64 index_stride,
                            i64 values_stride, i64 adding) {
    char* at[3];
    if (!walk.locate(1, at)) return;
    for (i64 j = 0; j < n; j++) {
        i64 position = axis.position(entry<i64>(at[0], index_stride, j));
        if (position < 0) continue;
        real& target = entry<real>(at[2], axis.stride, position);
        real value = entry<real>(at[1], values_stride, j);
        target = adding ? add(target, value) : value;
    }
}

// The walk is over the index and its positions.
DEVICE void find_positions(const Walk<2>& walk, Axis axis) {
    char* at[2];
    if (walk.locate(1, at)) entry<i64>(at[1]) = axis.position(entry<i64>(at[0]));
}

enum { SORTED_HERE, SORTED_LINE, POSITIONS_LINE, VALUES_LINE, OUT_LINE };

// A thread for each value. `sorted` lists a line's j in the order of their positions, and the
// thread at the start of a run of equal positions does the work of the whole run.
DEVICE void scatter_sorted(const Walk<5>& walk, Axis axis, i64 n, i64 values_stride, i64 adding) {
    char* at[5];
    if (!walk.locate(1, at)) return;
    const i64 *sorted = &entry<i64>(at[SORTED_LINE]), *positions = &entry<i64>(at[POSITIONS_LINE]);
    i64 start = &entry<i64>(at[SORTED_HERE]) - sorted, position = positions[sorted[start]];
    if (position < 0 || (start > 0 && positions[sorted[start - 1]] == position)) return;

    i64 stop = start + 1;
    auto in_run = [&](i64 i) { return i < n && positions[sorted[i]] == position; };
    i64 leap = 1;
    for (; in_run(stop + leap - 1); leap *= 2) stop += leap;
    while (leap /= 2)
        if (in_run(stop + leap - 1)) stop += leap;

    auto value = [&](i64 i) { return entry<real>(at[VALUES_LINE], values_stride, sorted[i]); };
    real& target = entry<real>(at[OUT_LINE], axis.stride, position);
    if (adding) {
        wide total = target;
#pragma unroll 8
        for (i64 i = start; i < stop; i++) total = add(total, wide(value(i)));
        target = total;
    } else {
        target = value(stop - 1);
    }
}

// Each thread counts its stretch, learns how many come before it, and goes through it again.
DEVICE void nonzero(Team team, i64 n, Vector<const bool> mask, i64 count, Vector<i64> out) {
    if (team.row() > 0) return;
    i64 start = team.stretch_start(n), stop = team.stretch_stop(n), own = 0;
    for (i64 i = start; i < stop; i++) own += mask[i];
    i64 found = team.sum_before(own);
    for (i64 i = start; i < stop && found < count; i++)
        if (mask[i]) out[found++] = i;
}

// `out` has its step in bytes.
DEVICE void arange(i64 n, wide start, wide step, Vector<char> out, i64 type) {
    i64 i = thread_number();
    if (i < n) store(type, &out[i], add(start, multiply(wide(i), step)));
}

EXPORT(gather, THREADS)
EXPORT(scatter_in_turn, THREADS)
EXPORT(find_positions, THREADS)
EXPORT(scatter_sorted, THREADS)
EXPORT(nonzero, LARGEST_TEAM)
EXPORT(arange, THREADS)
