// A team of threads that shares one row: a warp if rows are short, and otherwise the whole block.
//
// Each member takes every size-th entry, so neighbouring threads read neighbouring addresses. A
// kernel may pass over its row several times, since the row stays in the cache.

#include "arrays.cuh"

constexpr int LARGEST_TEAM = 1024;

struct Team {
    i64 size;

    DEVICE int member() const { return threadIdx.x & (size - 1); }
    DEVICE i64 row() const { return size == WARP ? thread_number() / WARP : blockIdx.x; }

    // Combine one value from each member, always in the same order. All get the same bits.
    template <class T, class Combine> DEVICE T combine(T value, T nothing, Combine both) const {
        value = within_warp(value, both);
        return size == WARP ? value : within_warp(of_each_warp(value, nothing), both);
    }

    template <class T> DEVICE T sum(T value) const {
        return combine(value, T(0), [](T a, T b) { return add(a, b); });
    }

    template <class T> DEVICE T largest(T value) const {
        return combine(value, T(-infinity()), [](T a, T b) { return maximum(a, b); });
    }

    // The sum of `term(i)` over a row of n.
    template <class Term> DEVICE auto total(i64 n, Term term) const {
        decltype(term(0)) own = 0;
#pragma unroll 4
        for (i64 i = member(); i < n; i += size) own += term(i);
        return sum(own);
    }

    template <class Action> DEVICE void each(i64 n, Action action) const {
#pragma unroll 4
        for (i64 i = member(); i < n; i += size) action(i);
    }

    // The sum of the values of the members before this one.
    template <class T> DEVICE T sum_before(T value) const {
        T before = 0;
        for (int distance = 1; distance < WARP; distance *= 2) {
            T other = shuffle(value, distance);
            if (threadIdx.x & distance) before = add(other, before);
            value = add(value, other);
        }
        if (size == WARP) return before;
        T of_warp = of_each_warp(value, T(0));
        T earlier = threadIdx.x % WARP < threadIdx.x / WARP ? of_warp : T(0);
        return add(within_warp(earlier, [](T a, T b) { return add(a, b); }), before);
    }

    // For running totals, a member takes an unbroken stretch of the row.
    DEVICE i64 stretch_start(i64 n) const { return minimum(n, member() * pieces(n, size)); }
    DEVICE i64 stretch_stop(i64 n) const { return minimum(n, (member() + 1) * pieces(n, size)); }

  private:
    template <class T, class Combine> DEVICE static T within_warp(T value, Combine both) {
#pragma unroll
        for (int distance = WARP / 2; distance; distance /= 2)
            value = both(value, shuffle(value, distance));
        return value;
    }

    // Lane w of every warp gets the value of warp w.
    template <class T> DEVICE T of_each_warp(T value, T nothing) const {
        T* values = shared_memory<T>();
        int lane = threadIdx.x % WARP;
        sync_block();
        if (lane == 0) values[threadIdx.x / WARP] = value;
        sync_block();
        return lane < size / WARP ? values[lane] : nothing;
    }
};
