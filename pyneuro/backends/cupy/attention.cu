// Attention, as in backends/python/attention.py, without ever storing the weights.
//
// A block takes a tile of queries past the keys, and keeps a running softmax: whenever a row's
// peak rises, what it has gathered so far is scaled down to match. The backward pass works the
// weights out again from each row's final peak and total. There, some blocks own queries and
// others own keys, so that no two add to the same gradient.

#include "random.cuh"
#include "tile.cuh"
#if BFLOAT16
#include "tile_products_bfloat16.cuh"
#else
#include "tile_products.cuh"
#endif

template <class T> struct Heads {
    T* data;
    i64 batch_step, head_step, row_step;
};

struct Problem {
    i64 heads, queries, keys, depth, width;  // H, T, S, D and E
    Heads<const real> q, k, v, mask;
    i64 diagonal;
    double scale;
    Dropout dropout;
};

enum { PEAK, SHARE };  // what `memo` holds for each query; the share is 1 / total

// One head of one example.
struct Head {
    const Problem& problem;
    i64 number;
    Source q, k, v;
    Rows<const real> mask;
    real scale;
    Factors factors;

    DEVICE Head(const Problem& all, i64 which)
        : problem(all), number(which), q{of(all.q), all.queries, all.depth},
          k{of(all.k), all.keys, all.depth}, v{of(all.v), all.keys, all.width}, mask(of(all.mask)),
          scale(all.scale), factors(all.dropout) {}

    template <class T> DEVICE Rows<T> of(const Heads<T>& array) const {
        i64 example = number / problem.heads, head = number % problem.heads;
        return {array.data + example * array.batch_step + head * array.head_step, array.row_step};
    }

    // Queries from `start` on see no key from this one on.
    DEVICE i64 keys_seen_by_tile(i64 start) const {
        return minimum(problem.keys, start + OWN + problem.diagonal);
    }
};

// Where some queries meet some keys. The own rows are the keys if BY_KEYS, and else the queries.
template <bool BY_KEYS> struct Meeting {
    const Head& head;
    i64 first_query, first_key;

    DEVICE static int query(int i, int j) { return BY_KEYS ? patch_column(j) : patch_row(i); }
    DEVICE static int key(int i, int j) { return BY_KEYS ? patch_row(i) : patch_column(j); }

    // Within a tile, small numbers will do.
    DEVICE static int near(i64 count) {
        return maximum<i64>(-2 * TILE, minimum<i64>(count, 2 * TILE));
    }
    DEVICE bool has_query(int i, int j) const {
        return query(i, j) < near(head.problem.queries - first_query);
    }

    DEVICE bool is_seen(int i, int j) const {
        return has_query(i, j) && key(i, j) < near(head.problem.keys - first_key) &&
               key(i, j) - query(i, j) <= near(first_query + head.problem.diagonal - first_key);
    }

    DEVICE Patch products(Source per_query, Source per_key) const {
        Source queries = per_query.from(first_query, 0), keys = per_key.from(first_key, 0);
        return BY_KEYS ? dot_products(keys, queries) : dot_products(queries, keys);
    }

    // scale · q kᵀ + mask, or −∞ where the query does not see the key.
    DEVICE Patch scores() const {
        Patch z = products(head.q, head.k);
        each_entry([&](int i, int j) {
            z.at[i][j] = is_seen(i, j) ? head.scale * z.at[i][j] : -infinity();
        });
        if (head.problem.mask.data) {
            Rows<const real> mask = {head.mask[first_query] + first_key, head.mask.step};
            each_entry([&](int i, int j) {
                if (is_seen(i, j)) z.at[i][j] += mask[query(i, j)][key(i, j)];
            });
        }
        return z;
    }

    // Call `action(i, j, factor)` for each entry, if there is any dropout.
    template <class Action> DEVICE void each_factor(Action action) const {
        if (!head.problem.dropout.key) return;
        i64 keys = head.problem.keys;
        i64 first = (head.number * head.problem.queries + first_query) * keys + first_key;
        each_entry([&](int i, int j) {
            action(i, j, head.factors[first + query(i, j) * keys + key(i, j)]);
        });
    }
};

// A block's share: a head, a tile of own rows, and 64 of the result's columns.
struct Share {
    i64 head, tile, column;

    DEVICE Share(i64 block, i64 all_heads, i64 columns)
        : head(block % all_heads), tile(block / all_heads / columns),
          column(block / all_heads % columns * TILE) {}
};

// Under a causal mask the last queries have the most to do, so they start first.
DEVICE i64 first_query_of(Share share, i64 queries) {
    return (pieces(queries, OWN) - 1 - share.tile) * OWN;
}

DEVICE void attention(const Problem& problem, i64 all_heads, i64 columns, Heads<real> out,
                      Heads<real> memo) {
    Share share(blockIdx.x, all_heads, columns);
    Head head(problem, share.head);
    i64 first_query = first_query_of(share, problem.queries);

    Patch mixed;
    real peak[ROWS], total[ROWS];  // the totals are each thread's own until the end
    each_entry([&](int i, int) { peak[i] = -infinity(), total[i] = 0; });
    auto finite = [](real top) {
        return top == -infinity() ? real(0) : top;
    };  // before any key is seen

    for (i64 first_key = 0; first_key < head.keys_seen_by_tile(first_query); first_key += TILE) {
        Meeting<false> meeting = {head, first_query, first_key};
        Patch weights = meeting.scores();
#pragma unroll
        for (int i = 0; i < ROWS; i++) {
            real* row = weights.at[i];
            real top = peak[i];
#pragma unroll
            for (int j = 0; j < COLUMNS; j++) top = fmax(top, row[j]);
            top = across_lanes(top, [](real a, real b) { return fmax(a, b); });
            real fade = exp(peak[i] - finite(top));
            peak[i] = top;
            total[i] *= fade;
#pragma unroll
            for (int j = 0; j < COLUMNS; j++) {
                row[j] = exp(row[j] - finite(top));
                total[i] += row[j];
                mixed.at[i][j] *= fade;
            }
        }
        meeting.each_factor([&](int i, int j, real factor) { weights.at[i][j] *= factor; });
        add_weighted(mixed, weights, head.v.from(first_key, share.column));
    }

    Rows<real> notes = head.of(memo);
#pragma unroll
    for (int i = 0; i < ROWS; i++) {
        real sum = across_lanes(total[i], [](real a, real b) { return a + b; });
        real each_share = sum == 0 ? 0 : 1 / sum;
#pragma unroll
        for (int j = 0; j < COLUMNS; j++) mixed.at[i][j] *= each_share;
        i64 query = first_query + patch_row(i);
        if (query < problem.queries && lane() == 0 && share.column == 0) {
            notes[query][PEAK] = finite(peak[i]);
            notes[query][SHARE] = each_share;
        }
    }
    store_totals(
        Corner<real>{head.of(out), problem.queries, problem.width}.from(first_query, share.column),
        mixed);
}

// softmax_backward needs Σ_j A_j ∂L/∂A_j for each query, which is the same as Y · ∂L/∂Y.
DEVICE void expected_gradients(const Problem& problem, i64 all_heads, Heads<const real> out,
                               Heads<const real> grad, real* expected) {
    i64 row = thread_number() / LANES;
    bool exists = row < all_heads * problem.queries;
    real own = 0;
    if (exists) {
        Head head(problem, row / problem.queries);
        const real *y = head.of(out)[row % problem.queries],
                   *g = head.of(grad)[row % problem.queries];
        for (i64 column = lane(); column < problem.width; column += LANES)
            own = fma(y[column], g[column], own);
    }
    real sum = across_lanes(own, [](real a, real b) { return a + b; });
    if (exists && lane() == 0) expected[row] = sum;
}

struct Gradients {
    Heads<const real> memo, out;
    const real* expected;
    Heads<real> q, k, v;
};

// A meeting's weights after dropout, D ⊙ A, and the gradient of its q kᵀ.
template <bool BY_KEYS>
DEVICE void retrace(const Meeting<BY_KEYS>& meeting, const Gradients& grads, Patch& kept,
                    Patch& grad_products) {
    const Head& head = meeting.head;
    Rows<const real> memo = head.of(grads.memo);
    Rows<const real> notes = {memo[meeting.first_query], memo.step};
    const real* expected =
        grads.expected + head.number * head.problem.queries + meeting.first_query;

    Patch weights = meeting.scores();
    each_entry([&](int i, int j) {
        const real* note = notes[meeting.has_query(i, j) ? meeting.query(i, j) : 0];
        weights.at[i][j] = exp(weights.at[i][j] - note[PEAK]) * note[SHARE];
    });
    kept = weights;
    Patch grad_kept =
        meeting.products({head.of(grads.out), head.problem.queries, head.problem.width}, head.v);
    meeting.each_factor([&](int i, int j, real factor) { kept.at[i][j] *= factor; });
    each_entry([&](int i, int j) {
        real average = expected[meeting.has_query(i, j) ? meeting.query(i, j) : 0];
        real grad_score = kept.at[i][j] * grad_kept.at[i][j] - weights.at[i][j] * average;
        grad_products.at[i][j] = head.scale * grad_score;
    });
}

DEVICE void query_gradients(const Problem& problem, Share share, const Gradients& grads) {
    Head head(problem, share.head);
    i64 first_query = first_query_of(share, problem.queries);
    Patch grad_q, kept, grad_products;
    for (i64 first_key = 0; first_key < head.keys_seen_by_tile(first_query); first_key += TILE) {
        retrace<false>({head, first_query, first_key}, grads, kept, grad_products);
        add_weighted(grad_q, grad_products, head.k.from(first_key, share.column));
    }
    store_totals(Corner<real>{head.of(grads.q), problem.queries, problem.depth}.from(first_query,
                                                                                     share.column),
                 grad_q);
}

DEVICE void key_gradients(const Problem& problem, Share share, const Gradients& grads) {
    Head head(problem, share.head);
    Source grad_out = {head.of(grads.out), problem.queries, problem.width};
    i64 first_key = share.tile * OWN;
    Patch grad_k, grad_v, kept, grad_products;
    for (i64 first_query = maximum(0ll, first_key - problem.diagonal);
         first_query < problem.queries; first_query += TILE) {
        retrace<true>({head, first_query, first_key}, grads, kept, grad_products);
        add_weighted(grad_v, kept, grad_out.from(first_query, share.column));
        add_weighted(grad_k, grad_products, head.q.from(first_query, share.column));
    }
    store_totals(
        Corner<real>{head.of(grads.k), problem.keys, problem.depth}.from(first_key, share.column),
        grad_k);
    store_totals(
        Corner<real>{head.of(grads.v), problem.keys, problem.width}.from(first_key, share.column),
        grad_v);
}

DEVICE void attention_backward(const Problem& problem, i64 all_heads, i64 columns, i64 key_blocks,
                               const Gradients& grads) {
    if (blockIdx.x < key_blocks)
        key_gradients(problem, Share(blockIdx.x, all_heads, columns), grads);
    else query_gradients(problem, Share(blockIdx.x - key_blocks, all_heads, columns), grads);
}

EXPORT(attention, TILE_THREADS)
EXPORT(expected_gradients, THREADS)
EXPORT(attention_backward, TILE_THREADS)
