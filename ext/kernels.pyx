# The kernels as one module, so that the C compiler can inline across their files. It is compiled
# once for each instruction set and each float type.

from cpython.exc cimport PyErr_CheckSignals
from cpython.pycapsule cimport PyCapsule_New
from cython.parallel cimport prange
from libc cimport math
from libc.math cimport INFINITY
from libc.stdint cimport INT64_MAX, INT64_MIN, int64_t, uint8_t, uint64_t
from libc.stdlib cimport llabs
from libc.string cimport memcpy

from allocation cimport *
from call cimport *
from crowding cimport *
from machine cimport *
from operators cimport *
from simd cimport *

# What the kernels are made from.
include "sizes.pyx"
include "scratch.pyx"
include "threads.pyx"
include "lanes.pyx"
include "rows.pyx"
include "matrix.pyx"
include "scalar.pyx"
include "walk.pyx"
include "tile.pyx"
include "few_rows.pyx"
include "map.pyx"
include "scan.pyx"

# The kernels.
include "activations.pyx"
include "elementwise.pyx"
include "reductions.pyx"
include "positions.pyx"
include "indexing.pyx"
include "ordering.pyx"
include "matmul.pyx"
include "linear.pyx"
include "softmax.pyx"
include "losses.pyx"
include "normalization.pyx"
include "embedding.pyx"
include "random.pyx"
include "attention.pyx"
include "recurrent.pyx"
include "optimizers.pyx"


cdef tuple entry(KernelFunction function, int needs):
    return PyCapsule_New(<void*>function, NULL, NULL), needs


KERNELS = {
    "copy": entry(copy, MIXED_DTYPES),
    "unary": entry(unary, MIXED_DTYPES),
    "binary": entry(binary, MIXED_DTYPES),
    "where": entry(where, MIXED_DTYPES),
    "clamp": entry(clamp, MIXED_DTYPES),
    "activation": entry(activation, 0),
    "activation_backward": entry(activation_backward, 0),
    "reduce": entry(reduce, 0),
    "arg_reduce": entry(arg_reduce, 0),
    "gather": entry(gather, 0),
    "scatter": entry(scatter, 0),
    "cumsum": entry(cumsum, 0),
    "arange": entry(arange, 0),
    "matmul": entry(matmul, 0),
    "linear": entry(linear, 0),
    "linear_backward": entry(linear_backward, 0),
    "cross_entropy": entry(cross_entropy, 0),
    "cross_entropy_backward": entry(cross_entropy_backward, 0),
    "embedding": entry(embedding, 0),
    "embedding_backward": entry(embedding_backward, 0),
    "softmax": entry(softmax, DENSE_ROWS),
    "softmax_backward": entry(softmax_backward, DENSE_ROWS),
    "log_softmax": entry(log_softmax, DENSE_ROWS),
    "log_softmax_backward": entry(log_softmax_backward, DENSE_ROWS),
    "layer_norm": entry(layer_norm, DENSE_ROWS),
    "layer_norm_backward": entry(layer_norm_backward, DENSE_ROWS),
    "rms_norm": entry(rms_norm, DENSE_ROWS),
    "rms_norm_backward": entry(rms_norm_backward, DENSE_ROWS),
    "attention": entry(attention, DENSE_ROWS),
    "attention_backward": entry(attention_backward, DENSE_ROWS),
    "rnn_scan": entry(rnn_scan, DENSE_ROWS),
    "rnn_scan_backward": entry(rnn_scan_backward, DENSE_ROWS),
    "lstm_scan": entry(lstm_scan, DENSE_ROWS),
    "lstm_scan_backward": entry(lstm_scan_backward, DENSE_ROWS),
    "gru_scan": entry(gru_scan, DENSE_ROWS),
    "gru_scan_backward": entry(gru_scan_backward, DENSE_ROWS),
    "uniform": entry(uniform, CONTIGUOUS),
    "normal": entry(normal, CONTIGUOUS),
    "integers": entry(integers, CONTIGUOUS),
    "dropout": entry(dropout, CONTIGUOUS),
    "sgd_step": entry(sgd_step, CONTIGUOUS),
    "adam_step": entry(adam_step, CONTIGUOUS),
    "clip_norm": entry(clip_norm, CONTIGUOUS),
}
