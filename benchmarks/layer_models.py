"""The workloads as a user would write them from plain layers, for pyneuro or for PyTorch."""

from functools import partial

from workloads import initial_weight

STEPS_BEFORE_A_GRAPH = 3


def build_model(engine, workload, bias=True, device=None):
    """``engine`` is the module pyneuro or the module torch. A GPT can do without biases."""
    nn, width = engine.nn, workload.width
    linear, norm = partial(nn.Linear, bias=bias), partial(nn.LayerNorm, bias=bias)

    class Recurrent(nn.Module):
        def __init__(self):
            super().__init__()
            self.embedding = nn.Embedding(workload.classes, width)
            self.recurrent = getattr(nn, workload.model.upper())(width, width, batch_first=True)
            self.head = nn.Linear(width, workload.classes)

        def forward(self, ids):
            return self.head(self.recurrent(self.embedding(ids))[0])

    class Block(nn.Module):
        def __init__(self):
            super().__init__()
            self.norm1, self.norm2 = norm(width), norm(width)
            self.qkv, self.project = linear(width, 3 * width), linear(width, width)
            self.mlp = nn.Sequential(linear(width, 4 * width), nn.GELU(), linear(4 * width, width))

        def forward(self, x):
            batch, length, _ = x.shape
            q, k, v = (
                part.view(batch, length, workload.heads, -1).transpose(1, 2)
                for part in self.qkv(self.norm1(x)).split(width, dim=2)
            )
            mixed = nn.functional.scaled_dot_product_attention(q, k, v, is_causal=True)
            x = x + self.project(mixed.transpose(1, 2).reshape(batch, length, width))
            return x + self.mlp(self.norm2(x))

    class GPT(nn.Module):
        def __init__(self):
            super().__init__()
            self.embedding = nn.Embedding(workload.classes, width)
            self.position_embedding = nn.Embedding(workload.length, width)
            self.blocks = nn.Sequential(*(Block() for _ in range(workload.layers)))
            self.norm, self.head = norm(width), linear(width, workload.classes)

        def forward(self, ids):
            positions = engine.arange(ids.shape[1], device=device)
            x = self.embedding(ids) + self.position_embedding(positions)
            return self.head(self.norm(self.blocks(x)))

    if workload.model != "mlp":
        return GPT() if workload.model == "gpt" else Recurrent()
    layers = []
    for inputs in [workload.inputs] + [width] * (workload.layers - 1):
        layers += [nn.Linear(inputs, width), nn.ReLU()]
    return nn.Sequential(*layers, nn.Linear(width, workload.classes))


def make_step(
    engine,
    workload,
    *,
    fast=False,
    training=True,
    dtype="float32",
    device=None,
    graphed=False,
    autocast=False,
):
    """A function that runs one step and gives the loss.

    ``fast`` captures or compiles it, and ``graphed`` makes PyTorch's step a CUDA graph.
    ``autocast`` runs PyTorch's forward pass in bfloat16.
    """
    model = build_model(engine, workload, device=device).to(getattr(engine, dtype))
    if device:
        model.to(device)
    with engine.no_grad():
        for name, parameter in model.named_parameters():
            values = initial_weight(name, tuple(parameter.shape), dtype)
            parameter.copy_(engine.tensor(values, device=device))
    options = {"capturable": True} if graphed else {}
    optimizer = engine.optim.Adam(model.parameters(), lr=1e-3, fused=True, **options)
    inputs, targets = (engine.tensor(array, device=device) for array in workload.data(dtype))
    cross_entropy, classes = engine.nn.functional.cross_entropy, workload.classes

    def loss_of(x, y):
        return cross_entropy(model(x).reshape(-1, classes), y)

    if autocast:
        loss_of = engine.autocast("cuda", engine.bfloat16, cache_enabled=False)(loss_of)

    def train(x, y):
        optimizer.zero_grad()
        loss = loss_of(x, y)
        loss.backward()
        optimizer.step()
        return loss

    def infer(x, y):
        with engine.no_grad():
            return loss_of(x, y)

    step = train if training else infer
    if fast and engine.__name__ == "torch":
        loss_of = engine.compile(loss_of)
    elif fast:
        step = engine.capture(step)
    call = partial(step, inputs, targets)
    return partial(next, _as_cuda_graph(engine, call)) if graphed else call


def _as_cuda_graph(torch, step):
    """Yields the loss of each step. PyTorch asks for a few steps on a side stream first."""
    side, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    for _ in range(STEPS_BEFORE_A_GRAPH):
        torch.cuda.synchronize()
        with torch.cuda.stream(side):
            loss = step().detach()
        torch.cuda.synchronize()
        yield loss
    with torch.cuda.graph(graph):
        loss = step()
    while True:
        graph.replay()
        yield loss
