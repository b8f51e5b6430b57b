"""Products with a linear model's design matrix [X 1], which skip the zeros of indicator columns.

In the shapes, N is the rows, F the features and K the outputs.
"""

from pyneuro.autograd import Tensor, ops

_MAX_SPARSE_DENSITY = 1 / 40  # an indexed multiply-add costs about as much as 40 inside a GEMM


class DesignMatrix:
    """The features (N, F) and a last column of ones, whose weight is the bias.

    Standardising an indicator column turns its zeros into some other constant, its minimum. Such
    a column is stored as that constant plus a list of the rows that exceed it (the COO format).
    """

    def __init__(self, x: Tensor) -> None:
        minimum = x.amin(0)
        exceeds = x > minimum
        is_sparse = exceeds.sum(0) < _MAX_SPARSE_DENSITY * len(x)
        self._offsets = ops.cat([minimum * is_sparse, x.new_ones(1)])  # (F + 1,), in every row
        self._dense_columns = (~is_sparse).nonzero()[:, 0]
        self._dense = x if len(self._dense_columns) == x.shape[1] else x[:, self._dense_columns]
        rows, columns = (exceeds & is_sparse).nonzero().T.contiguous()
        values = (x[rows, columns] - minimum[columns])[:, None]
        # Chunks of N elements keep each temporary as small as the logits.
        chunks = (slice(start, start + len(x)) for start in range(0, len(rows), len(x)))
        self._sparse_chunks = [(rows[each], columns[each], values[each]) for each in chunks]

    def multiply(self, weights: Tensor) -> Tensor:
        """[X 1] W, from (F + 1, K) to (N, K)."""
        result = self._dense @ weights[self._dense_columns]
        result += self._offsets @ weights
        for rows, columns, values in self._sparse_chunks:
            result.index_add_(0, rows, weights.index_select(0, columns).mul_(values))
        return result

    def multiply_transposed(self, outputs: Tensor) -> Tensor:
        """[X 1]ᵀ G, from (N, K) to (F + 1, K)."""
        result = self._offsets[:, None] * outputs.sum(0)
        result.index_add_(0, self._dense_columns, self._dense.T @ outputs)
        for rows, columns, values in self._sparse_chunks:
            result.index_add_(0, columns, outputs.index_select(0, rows).mul_(values))
        return result
