// Cross-entropy, as in backends/python/losses.py. The probabilities are never stored.

#include "faults.cuh"
#include "softmax.cuh"

struct Labels {
    Vector<const i64> targets;
    i64 ignore;
    double kept, spread;  // 1 − ε at the target, and ε / classes everywhere
    Fault* fault;

    DEVICE bool counts(i64 row, i64 classes) const {
        return targets[row] != ignore && fault->in_range(BAD_TARGET, targets[row], classes);
    }
};

// One team more than there are rows is launched, and counts the rows.
DEVICE void cross_entropy(Team team, i64 rows, i64 classes, Rows<const real> logits, Labels labels,
                          Vector<real> losses, real* count) {
    i64 row = team.row();
    if (row == rows) {
        i64 counted =
            team.total(rows, [&](i64 i) { return i64(labels.targets[i] != labels.ignore); });
        if (team.member() == 0) *count = maximum(counted, 1ll);
    }
    if (row >= rows) return;
    real loss = 0, kept = labels.kept, spread = labels.spread;
    if (labels.counts(row, classes)) {
        const real* z = logits[row];
        Normalizer normalizer(team, z, classes);
        real log_total = log(normalizer.total);
        auto surprise = [&](i64 k) { return log_total - (z[k] - normalizer.peak); };
        if (kept != 0) loss += kept * surprise(labels.targets[row]);  // 0 · ln 0 counts as 0
        if (spread != 0) loss += team.total(classes, [&](i64 k) { return spread * surprise(k); });
    }
    if (team.member() == 0) losses[row] = loss;
}

DEVICE void cross_entropy_backward(Team team, i64 rows, i64 classes, Rows<const real> logits,
                                   Labels labels, Vector<const real> grad, Rows<real> out) {
    i64 row = team.row();
    if (row >= rows) return;
    if (!labels.counts(row, classes)) return team.each(classes, [&](i64 k) { out[row][k] = 0; });
    Normalizer normalizer(team, logits[row], classes);
    i64 target = labels.targets[row];
    real right = labels.kept + labels.spread, wrong = labels.spread, grad_loss = grad[row];
    team.each(classes, [&](i64 k) {
        real error = normalizer.probability(logits[row][k]) - (k == target ? right : wrong);
        out[row][k] = grad_loss * error;
    });
}

EXPORT(cross_entropy, LARGEST_TEAM)
EXPORT(cross_entropy_backward, LARGEST_TEAM)
