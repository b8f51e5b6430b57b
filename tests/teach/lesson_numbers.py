"""What each lesson must print: the worked numbers of the course."""

NUMBERS = {
    "neuron": ["z = 0.5, and the output is 0.5", "'alike': 4.0, 'unrelated': 0.0"],
    "activations": [
        "[0.018, 0.119, 0.5, 0.881, 0.982]",
        "in two steps: [3.0, 1.0] → [3.0, 2.0] → [2.0, 3.0]",
        "in one step:  [3.0, 1.0] → [2.0, 3.0]",
    ],
    "layers": ["W x + b = [2.0, -2.0], and after ReLU [2.0, 0.0]", "31 parameters, all trainable"],
    "softmax": [
        "[1.0, 0.5, -0.5]",
        "exps [7.389, 2.718, 0.368], sum 10.475\nprobabilities [0.705, 0.259, 0.035]",
        "exps [1.0, 0.368, 0.05], sum 1.418\nprobabilities [0.705, 0.259, 0.035]",
    ],
    "losses": [
        "loss 0.349012",
        "would give 0.350",
        "gradient [-0.2946, 0.2595, 0.0351]",
        *(f"−ln p = {loss}" for loss in ("0.105", "0.693", "2.303", "4.605", "9.210")),
    ],
    "regression": ["by the formula: [", "by backward():  [", "weight 1.980 bias 1.000"],
    "backprop": [
        "δ at the output  -0.6091",
        "δ in the hidden  [-0.1519, 0.209]",
        "The Xavier bound is 0.3536",
    ],
    "optimizers": [f"{g:>9}    0.1000          0.1000" for g in ("0.001", "1", "1000")],
    "regularization": [
        "by hand 7.000, by the engine 7.000",
        "lasso   2.851       0       0  -1.859       0       0   0.799       0",
    ],
    "rnn": [
        "The engine's ∂h₃/∂x₁ = 0.0882",
        "1.00 × 0.25 × 1.00 × 1.00 × 0.25 × 1.00",
        "radius 1.3                          1      13.8       190  2.02e+03",
        "radius 0.8                          1     0.107    0.0115   0.00155",
        "[30.0, -40.0] is clipped to [3.0, -4.0]",
    ],
    "seq2seq": ["weights  0.107 0.787 0.107", "At 20 digits, one vector gets 0% right"],
    "attention": [
        "weights  0.807 0.097 0.097",
        "   4               4.2           1.04",
        "  64              65.1           1.02",
        "Position 3 has 8 entries: 0.141 -0.990 0.296 0.955",
    ],
    "transformer": [
        "12288 × 49152 × 2 × 96 = 115,964,116,992",
        "feed-forward weights   115,964,116,992  66.4%",
        "174,604,259,328, or 175 billion",
        "11 of the 18 places count",
    ],
    "decoding": [
        "Greedy gives A E",
        "length_penalty=0 gives E, score -1.049822",
        "length_penalty=1 gives B C E, score -0.462098",
    ],
    "kernels": [
        f"{stage:15} right at n = 128"
        for stage in ("Python loops", "Cython loops", "pyneuro cython")
    ],
    "dance": [
        "20 + 20 + 12 + 1 + 1 + 384 = 438 features",
        "7.5 rows a second",
        "720 frames become 90 codes in each half",
        "ordered: 6 × 435 = 2,610 pairs",
        "full: 9 × 435 = 3,915 pairs",
    ],
}
