"""The nearest thing to each commonly used name of PyTorch's that pyneuro lacks."""

_NAMES_BY_ADVICE = {
    "the float dtypes are float32 and float64": "float16 bfloat16 half HalfTensor BFloat16Tensor",
    "the one integer dtype is int64, or long": (
        "int int8 int16 int32 short char uint16 uint32 IntTensor ShortTensor CharTensor"
    ),
    "use bool for a mask, and int64 or float32 for pixels": "uint8 byte ByteTensor",
    "there are no complex numbers": "complex complex64 complex128 cfloat view_as_complex polar fft",
    "new floats are always float32; pass dtype=float64, or call .double()": (
        "set_default_dtype set_default_tensor_type"
    ),
    "there is no mixed precision, so remove it; on a GPU, "
    'set_float32_matmul_precision("medium") gives some of its speed': "autocast amp GradScaler",
    "pyneuro.capture(train_step) records a whole step and replays it without Python": (
        "compile jit compiler fx"
    ),
    "pyneuro.save writes safetensors, which other programs can read": "onnx export",
    "run under mpiexec, with pyneuro.training.DataParallel; a process uses one GPU": (
        "distributed parallel DataParallel DistributedSampler multiprocessing"
    ),
    "set OMP_NUM_THREADS before Python starts": "set_num_threads get_num_threads",
    "runs are always repeatable, so remove the call": "use_deterministic_algorithms",
    'the devices are "cpu" and "cuda"': "mps xpu",
    "every tensor can record gradients; use requires_grad_() or detach()": "Variable",
    "use pyneuro.multinomial, bernoulli, normal or rand": "distributions",
    "use pyneuro.manual_seed and get_rng_state": "random",
    "use pyneuro.allclose": "testing",
    "use pyneuro.from_pretrained for GPT-2 and T5": "hub",
    "use pyneuro.plots": "tensorboard",
    "write the batch axis out": "vmap func",
    "convolutions are one-dimensional (Conv1d); small images can go through Flatten and Linear": (
        "Conv2d Conv3d ConvTranspose2d ConvTranspose3d LazyConv2d conv2d conv3d conv_transpose2d"
    ),
    "pooling is one-dimensional; x.unfold(dim, size, step).amax(-1) pools along any axis": (
        "MaxPool2d AvgPool2d max_pool2d avg_pool2d"
    ),
    "use the 1d form on x.flatten(2)": "AdaptiveAvgPool2d AdaptiveMaxPool2d",
    "use F.cosine_similarity": "CosineSimilarity",
    "use ParameterList, or register_parameter": "ParameterDict",
    "the layers are in pyneuro.nn itself": "modules",
    "use BatchNorm1d on x.flatten(2), or F.batch_norm": "BatchNorm2d BatchNorm3d",
    "use LayerNorm or BatchNorm1d": "GroupNorm InstanceNorm1d InstanceNorm2d group_norm",
    "use Dropout, which drops single entries": "Dropout1d Dropout2d dropout1d dropout2d",
    "use Linear(in_features, out_features)": "LazyLinear",
    "use BatchNorm1d(num_features)": "LazyBatchNorm1d",
    "use Embedding, and then mean or sum": "EmbeddingBag embedding_bag",
    "use repeat_interleave, or ConvTranspose1d": "Upsample interpolate",
    "use the module's register_buffer": "Buffer",
    "use LeakyReLU": "PReLU RReLU prelu",
    "use x.clamp(low, high)": "ReLU6 Hardtanh relu6 hardtanh",
    "use register_hook on the output": "register_backward_hook register_full_backward_hook",
    "use Adam or AdamW": "Adamax NAdam RAdam SparseAdam Adafactor Muon LBFGS",
    "use SGD": "ASGD Rprop",
    "write the curve for LambdaLR, or join schedules with SequentialLR": (
        "OneCycleLR CyclicLR CosineAnnealingWarmRestarts PolynomialLR MultiplicativeLR"
    ),
    "use clip_grad_norm_": "clip_grad_norm",
    "use reshape": "resize resize_as",
    "use gather": "take_along_dim",
    "assign with x[index] = values": "index_put index_copy masked_scatter",
    "use split or chunk": "tensor_split hsplit vsplit",
    "use einsum": "tensordot inner",
    "use (a[:, None] - b).norm(dim=-1)": "cdist",
    "use NumPy's, on x.detach().numpy()": "inverse det svd qr cholesky quantile cov corrcoef",
}

ADVICE = {name: advice for advice, names in _NAMES_BY_ADVICE.items() for name in names.split()}
