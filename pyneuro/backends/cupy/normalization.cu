// Layer norm and RMS norm, as in backends/python/normalization.py. RMS norm is not `centered`.
//
// A team of threads shares each row. The gradients of γ and β are sums down the columns, so they
// get a kernel of their own, for which the first leaves three numbers a row.

#include "rows.cuh"

// How to turn a row's x into x̂.
struct Statistics {
    real first, mean, shrink;  // the mean is of x − first, which makes a constant row exactly 0

    DEVICE real deviation(real x) const { return (x - first) - mean; }
    DEVICE real normalized(real x) const { return deviation(x) * shrink; }
};

struct Norm {
    i64 centered;
    double eps;
    Rows<const real> x;
    const real* weight;

    DEVICE real gain(i64 i) const { return weight ? weight[i] : 1; }

    DEVICE Statistics measure(Team team, i64 row, i64 n) const {
        const real* entries = x[row];
        Statistics found = {0, 0, 0};
        if (centered) {
            found.first = entries[0];
            found.mean = team.total(n, [&](i64 i) { return entries[i] - found.first; }) / n;
        }
        real squares = team.total(n, [&](i64 i) {
            real deviation = found.deviation(entries[i]);
            return deviation * deviation;
        });
        found.shrink = 1 / sqrt(squares / n + real(eps));
        return found;
    }
};

DEVICE void normalize(Team team, i64 rows, i64 n, Norm norm, const real* bias, Rows<real> out) {
    i64 row = team.row();
    if (row >= rows) return;
    Statistics statistics = norm.measure(team, row, n);
    team.each(n, [&](i64 i) {
        out[row][i] = fma(statistics.normalized(norm.x[row][i]), norm.gain(i), bias ? bias[i] : 0);
    });
}

// ∂L/∂x = (g − mean(g) − x̂ · mean(g ⊙ x̂)) / r, where g = ∂L/∂x̂. RMS norm has no mean(g).
DEVICE void normalize_backward(Team team, i64 rows, i64 n, Norm norm, Rows<const real> grad,
                               Rows<real> grad_x, Statistics* notes) {
    i64 row = team.row();
    if (row >= rows) return;
    Statistics statistics = norm.measure(team, row, n);
    auto normalized = [&](i64 i) { return statistics.normalized(norm.x[row][i]); };
    auto g = [&](i64 i) { return grad[row][i] * norm.gain(i); };
    real along = team.total(n, [&](i64 i) { return g(i) * normalized(i); }) / n;
    real mean = norm.centered ? team.total(n, g) / n : 0;
    team.each(n, [&](i64 i) {
        grad_x[row][i] = statistics.shrink * ((g(i) - mean) - normalized(i) * along);
    });
    if (team.member() == 0) notes[row] = statistics;
}

constexpr int COLUMNS = 8, DEPTH = THREADS / COLUMNS;

// A block adds up a few columns over one band of rows, and fills that band's row of each result.
DEVICE void gain_gradients(i64 rows, i64 n, i64 band_height, Rows<const real> x,
                           Rows<const real> grad, const Statistics* notes, Rows<real> grad_weight,
                           Rows<real> grad_bias) {
    i64 band = blockIdx.x / pieces(n, COLUMNS);
    i64 column = blockIdx.x % pieces(n, COLUMNS) * COLUMNS + threadIdx.x % COLUMNS;
    i64 stop = column < n ? minimum(rows, (band + 1) * band_height) : 0;
    real weight_total = 0, bias_total = 0;
#pragma unroll 8
    for (i64 row = band * band_height + threadIdx.x / COLUMNS; row < stop; row += DEPTH) {
        weight_total = fma(grad[row][column], notes[row].normalized(x[row][column]), weight_total);
        bias_total += grad[row][column];
    }

    real *weight_totals = shared_memory<real>(), *bias_totals = weight_totals + THREADS;
    for (int half = THREADS / 2; half >= COLUMNS; half /= 2) {
        if (threadIdx.x >= half && threadIdx.x < 2 * half) {
            weight_totals[threadIdx.x] = weight_total;
            bias_totals[threadIdx.x] = bias_total;
        }
        sync_block();
        if (threadIdx.x < half) {
            weight_total += weight_totals[threadIdx.x + half];
            bias_total += bias_totals[threadIdx.x + half];
        }
    }
    if (threadIdx.x >= COLUMNS || column >= n) return;
    if (grad_weight.data) grad_weight[band][column] = weight_total;
    if (grad_bias.data) grad_bias[band][column] = bias_total;
}

EXPORT(normalize, LARGEST_TEAM)
EXPORT(normalize_backward, LARGEST_TEAM)
EXPORT(gain_gradients, THREADS)
