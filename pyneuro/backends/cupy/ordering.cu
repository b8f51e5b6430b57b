// Ranking, running totals and search, as in backends/python/ordering.py.
//
// Sorting is a merge sort in which every entry finds its own place, by a binary search of the
// neighbouring run. Short runs are merged in shared memory, and longer ones a launch at a time.

#include "rows.cuh"

// Integers in the order of the values, with −0 equal to 0 and NaN the largest. A float's bits,
// less the sign, count upwards with its size.
DEVICE i64 rank(i64 x) { return x; }
DEVICE i64 rank(bool x) { return x; }
DEVICE i64 signed_size(i64 bits, i64 size, bool nan) {
    return nan ? LARGEST : bits < 0 ? -size : size;
}
DEVICE i64 rank(float x) {
    return signed_size(same_bits<int>(x), same_bits<int>(x) & 0x7FFFFFFF, x != x);
}
DEVICE i64 rank(double x) {
    return signed_size(same_bits<i64>(x), same_bits<i64>(x) & LARGEST, x != x);
}

struct Entry {
    i64 key, position;
};

// A row of n is sorted within runs of `width`, as far as the first k of each go. Give the place
// of entry i once its run and the neighbouring one are merged, or −1 if it is beyond the first k.
DEVICE i64 merged_place(const Entry* row, i64 n, i64 width, i64 k, i64 i) {
    i64 in_run = i & (width - 1), other = (i - in_run) ^ width;
    if (in_run >= k) return -1;
    i64 key = row[i].key, low = 0, high = minimum(minimum(width, k), n - other);
    while (low < high) {
        i64 middle = (low + high) / 2, other_key = row[other + middle].key;
        if (other_key < key || (other_key == key && other < i))
            low = middle + 1;  // ties keep their order
        else high = middle;
    }
    return in_run + low < k ? (i & ~(2 * width - 1)) + in_run + low : -1;
}

struct Sorting {
    i64 n, k;
    Matrix<i64> out;

    // Pass an entry on to the next launch or, after the last, give its position.
    DEVICE void place(Rows<Entry> runs, i64 row, i64 i, Entry entry) const {
        if (runs.data) runs[row][i] = entry;
        else out[row][i] = entry.position;
    }
};

DEVICE void sort_tiles(Sorting sorting, i64 tile, Matrix<const real> x, i64 largest,
                       Rows<Entry> runs) {
    i64 row = blockIdx.x / pieces(sorting.n, tile),
        start = blockIdx.x % pieces(sorting.n, tile) * tile;
    int count = minimum(tile, sorting.n - start);
    Entry *from = shared_memory<Entry>(), *to = from + tile;
    for (int i = threadIdx.x; i < count; i += blockDim.x) {
        i64 key = rank(x[row][start + i]);
        from[i] = {largest ? ~key : key, start + i};
    }
    sync_block();
    for (int width = 1; width < count; width *= 2) {
        for (int i = threadIdx.x; i < count; i += blockDim.x)
            if (i64 place = merged_place(from, count, width, sorting.k, i); place >= 0)
                to[place] = from[i];
        sync_block();
        Entry* merged = to;
        to = from;
        from = merged;
    }
    for (int i = threadIdx.x; i < count && i < sorting.k; i += blockDim.x)
        sorting.place(runs, row, start + i, from[i]);
}

DEVICE void merge_runs(Sorting sorting, i64 rows, i64 width, Rows<const Entry> from,
                       Rows<Entry> to) {
    i64 row = thread_number() / sorting.n, i = thread_number() % sorting.n;
    if (row >= rows) return;
    i64 place = merged_place(from[row], sorting.n, width, sorting.k, i);
    if (place >= 0) sorting.place(to, row, place, from[row][i]);
}

template <class T> struct Total {
    using type = T;
};
template <> struct Total<bool> {
    using type = i64;
};

// Each thread adds up its stretch, learns the total before it, and goes through it again.
DEVICE void cumsum(Team team, i64 rows, i64 n, Matrix<const real> x,
                   Matrix<Total<real>::type> out) {
    i64 row = team.row(), start = team.stretch_start(n), stop = team.stretch_stop(n);
    if (row >= rows) return;
    wide own = 0;
    for (i64 i = start; i < stop; i++) own = add(own, wide(x[row][i]));
    wide so_far = team.sum_before(own);
    for (i64 i = start; i < stop; i++) out[row][i] = so_far = add(so_far, wide(x[row][i]));
}

DEVICE void search_sorted(i64 rows, i64 n, i64 count, Matrix<const real> edges,
                          Matrix<const real> values, Matrix<i64> out) {
    i64 row = thread_number() / count, j = thread_number() % count;
    if (row >= rows) return;
    i64 wanted = rank(values[row][j]), low = 0, high = n;
    while (low < high) {
        i64 middle = (low + high) / 2;
        if (rank(edges[row][middle]) <= wanted) low = middle + 1;
        else high = middle;
    }
    out[row][j] = low;
}

EXPORT(sort_tiles, LARGEST_TEAM)
EXPORT(merge_runs, THREADS)
EXPORT(cumsum, LARGEST_TEAM)
EXPORT(search_sorted, THREADS)
