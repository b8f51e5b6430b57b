"""The definitions under the contract's names. This module is the python backend's ``Kernels``."""

from pyneuro.backends.python.activations import activation_backward_kernel, activation_kernel
from pyneuro.backends.python.attention import attention_backward_kernel, attention_kernel
from pyneuro.backends.python.elementwise import (
    binary_kernel,
    clamp_kernel,
    copy_kernel,
    unary_kernel,
    where_kernel,
)
from pyneuro.backends.python.embedding import embedding_backward_kernel, embedding_kernel
from pyneuro.backends.python.indexing import (
    arange_kernel,
    gather_kernel,
    nonzero_kernel,
    scatter_kernel,
)
from pyneuro.backends.python.linear import linear_backward_kernel, linear_kernel
from pyneuro.backends.python.losses import cross_entropy_backward_kernel, cross_entropy_kernel
from pyneuro.backends.python.matmul import matmul_kernel
from pyneuro.backends.python.normalization import (
    layer_norm_backward_kernel,
    layer_norm_kernel,
    rms_norm_backward_kernel,
    rms_norm_kernel,
)
from pyneuro.backends.python.optimizers import adam_step_kernel, clip_norm_kernel, sgd_step_kernel
from pyneuro.backends.python.ordering import cumsum_kernel, search_sorted_kernel, top_k_kernel
from pyneuro.backends.python.random import (
    dropout_kernel,
    integers_kernel,
    normal_kernel,
    uniform_kernel,
)
from pyneuro.backends.python.recurrent import (
    gru_scan_backward_kernel,
    gru_scan_kernel,
    lstm_scan_backward_kernel,
    lstm_scan_kernel,
    rnn_scan_backward_kernel,
    rnn_scan_kernel,
)
from pyneuro.backends.python.reductions import arg_reduce_kernel, reduce_kernel
from pyneuro.backends.python.softmax import (
    log_softmax_backward_kernel,
    log_softmax_kernel,
    softmax_backward_kernel,
    softmax_kernel,
)

copy = copy_kernel
unary = unary_kernel
binary = binary_kernel
where = where_kernel
clamp = clamp_kernel

activation = activation_kernel
activation_backward = activation_backward_kernel

reduce = reduce_kernel
arg_reduce = arg_reduce_kernel

gather = gather_kernel
scatter = scatter_kernel
nonzero = nonzero_kernel
arange = arange_kernel

top_k = top_k_kernel
cumsum = cumsum_kernel
search_sorted = search_sorted_kernel

matmul = matmul_kernel

linear = linear_kernel
linear_backward = linear_backward_kernel

softmax = softmax_kernel
softmax_backward = softmax_backward_kernel
log_softmax = log_softmax_kernel
log_softmax_backward = log_softmax_backward_kernel

cross_entropy = cross_entropy_kernel
cross_entropy_backward = cross_entropy_backward_kernel

rms_norm = rms_norm_kernel
rms_norm_backward = rms_norm_backward_kernel
layer_norm = layer_norm_kernel
layer_norm_backward = layer_norm_backward_kernel

embedding = embedding_kernel
embedding_backward = embedding_backward_kernel

attention = attention_kernel
attention_backward = attention_backward_kernel

rnn_scan = rnn_scan_kernel
rnn_scan_backward = rnn_scan_backward_kernel
lstm_scan = lstm_scan_kernel
lstm_scan_backward = lstm_scan_backward_kernel
gru_scan = gru_scan_kernel
gru_scan_backward = gru_scan_backward_kernel

uniform = uniform_kernel
normal = normal_kernel
integers = integers_kernel
dropout = dropout_kernel

sgd_step = sgd_step_kernel
adam_step = adam_step_kernel
clip_norm = clip_norm_kernel
