// What softmax and cross-entropy both need to know about a row of scores.

#include "rows.cuh"

struct Normalizer {
    real peak;   // taken from every score, to keep exp from overflowing
    real total;  // Σ exp(z − peak)

    DEVICE Normalizer(Team team, const real* scores, i64 n) {
        peak = -infinity();
        team.each(n, [&](i64 i) { peak = maximum(peak, scores[i]); });
        peak = team.largest(peak);
        if (peak == -infinity()) {  // every choice is ruled out: these give probabilities of 0
            peak = 0;
            total = 1;
        } else {
            total = team.total(n, [&](i64 i) { return exp(scores[i] - peak); });
        }
    }

    DEVICE real probability(real score) const { return exp(score - peak) / total; }
};
