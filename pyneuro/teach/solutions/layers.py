"""The answer to the exercise in ``layers``."""

Matrix = list[list[float]]


def my_linear(x: Matrix, weight: Matrix, bias: list[float]) -> Matrix:
    outputs = []
    for example in x:
        row = []
        for w, b in zip(weight, bias, strict=True):
            row.append(sum(w_k * x_k for w_k, x_k in zip(w, example, strict=True)) + b)
        outputs.append(row)
    return outputs
