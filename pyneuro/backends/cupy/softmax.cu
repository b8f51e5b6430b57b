// Softmax and its logarithm, as in backends/python/softmax.py. A team of threads shares each row.

#include "softmax.cuh"

DEVICE void softmax(Team team, i64 rows, i64 n, Rows<const real> scores, Rows<real> out) {
    i64 row = team.row();
    if (row >= rows) return;
    Normalizer normalizer(team, scores[row], n);
    team.each(n, [&](i64 k) { out[row][k] = normalizer.probability(scores[row][k]); });
}

DEVICE void softmax_backward(Team team, i64 rows, i64 n, Rows<const real> probs,
                             Rows<const real> grad, Rows<real> out) {
    i64 row = team.row();
    if (row >= rows) return;
    const real *p = probs[row], *g = grad[row];
    real expected = team.total(n, [&](i64 j) { return p[j] * g[j]; });
    team.each(n, [&](i64 k) { out[row][k] = p[k] * (g[k] - expected); });
}

DEVICE void log_softmax(Team team, i64 rows, i64 n, Rows<const real> scores, Rows<real> out) {
    i64 row = team.row();
    if (row >= rows) return;
    Normalizer normalizer(team, scores[row], n);
    real log_total = log(normalizer.total);
    team.each(n, [&](i64 k) { out[row][k] = (scores[row][k] - normalizer.peak) - log_total; });
}

DEVICE void log_softmax_backward(Team team, i64 rows, i64 n, Rows<const real> log_probs,
                                 Rows<const real> grad, Rows<real> out) {
    i64 row = team.row();
    if (row >= rows) return;
    const real *log_p = log_probs[row], *g = grad[row];
    bool all_masked = team.total(n, [&](i64 j) { return i64(log_p[j] != -infinity()); }) == 0;
    real total = team.total(n, [&](i64 j) { return g[j]; });
    team.each(n, [&](i64 k) { out[row][k] = all_masked ? 0 : g[k] - exp(log_p[k]) * total; });
}

EXPORT(softmax, LARGEST_TEAM)
EXPORT(softmax_backward, LARGEST_TEAM)
EXPORT(log_softmax, LARGEST_TEAM)
EXPORT(log_softmax_backward, LARGEST_TEAM)
