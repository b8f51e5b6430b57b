"""diagnose measures what it says, finds what was broken, and leaves healthy models alone."""

import numpy as np
import pytest

import pyneuro as pn
import pyneuro.nn.functional as F
from pyneuro import nn


@pytest.fixture(autouse=True)
def seeded():
    pn.manual_seed(0)


def mlp(activation, depth, width=8):
    layers = [layer for _ in range(depth) for layer in (nn.Linear(width, width), activation())]
    return nn.Sequential(*layers, nn.Linear(width, 1))


def examine(model, x):
    with pn.diagnose(model) as report:
        out = model(x)
        F.mse_loss(out, pn.randn(*out.shape)).backward()
    return report


def kinds(report):
    return [(finding.kind, finding.where) for finding in report.findings]


class Loop(nn.Module):
    """Applies one function, on one line, after each of its layers."""

    def __init__(self, function):
        super().__init__()
        self.function = function
        self.hidden = nn.ModuleList([nn.Linear(8, 8), nn.Linear(8, 8)])
        self.out = nn.Linear(8, 1)

    def forward(self, x):
        for layer in self.hidden:
            x = self.function(layer(x))
        return self.out(x)


@pytest.mark.parametrize("shared", [False, True])
def test_dead_relus_are_found_layer_by_layer(shared, backend):
    model = Loop(nn.ReLU() if shared else F.relu)
    nn.init.constant_(model.hidden[1].bias, 1)
    nn.init.constant_(model.hidden[1].bias[:4], -10)
    report = examine(model, pn.randn(40, 8))
    name = f"relu{' in function' * shared} after hidden.1"
    assert list(report.dead.values()) == [0, 0.5]
    assert report.units[name].dead == [0, 1, 2, 3]
    assert kinds(report) == [("dead", name)]
    assert "LeakyReLU" in str(report)


def test_a_neuron_that_fires_in_any_batch_is_alive():
    model = nn.Sequential(nn.Linear(1, 8, bias=False), nn.ReLU())
    with pn.diagnose(model) as report:
        model(pn.ones(1, 1))
        assert 0 < max(report.dead.values()) < 1
        assert report.healthy
        model(-pn.ones(1, 1))
    assert list(report.dead.values()) == [0]
    assert "call loss.backward()" in str(report)


@pytest.mark.parametrize("function", [pn.sigmoid, pn.tanh])
def test_saturation(function, backend):
    model, x = Loop(function), pn.randn(20, 8) * 100
    report = examine(model, x)
    z = model.hidden[0](x).detach().requires_grad_()
    function(z).sum().backward()
    steepest = 0.25 if function is pn.sigmoid else 1
    name = f"{function.__name__} after hidden.0"
    assert report.saturated[name] == pytest.approx((z.grad.numpy() < 0.04 * steepest).mean())
    assert kinds(report) == [("saturated", name)]


@pytest.mark.parametrize("right", [True, False])
def test_a_confident_output_is_a_problem_only_when_it_is_wrong(right):
    model, x = nn.Sequential(nn.Linear(1, 1, bias=False), nn.Sigmoid()), pn.tensor([[-1.0], [1.0]])
    nn.init.constant_(model[0].weight, 8 if right else -8)
    with pn.diagnose(model) as report:
        F.binary_cross_entropy(model(x), x > 0).backward()
    assert list(report.saturated.values()) == [1]
    assert report.healthy == right


@pytest.mark.parametrize("kind", [nn.RNN, nn.LSTM, nn.GRU])
def test_saturated_gates(kind, backend):
    model = nn.ModuleDict({"rnn": kind(3, 4)})
    for scale, expected in [(1, []), (1000, [("saturated", "rnn.l0")])]:
        with pn.diagnose(model) as report:
            model["rnn"](pn.randn(5, 2, 3) * scale)
        assert kinds(report) == expected


def test_padding_is_not_saturation(backend):
    model = nn.LSTM(3, 4)
    with pn.diagnose(model) as report:
        model(nn.utils.rnn.pack_padded_sequence(pn.randn(9, 3, 3), [9, 1, 1]))
    assert list(report.saturated.values()) == [0, 0, 0, 0]


def test_packing_does_not_turn_time_round(backend):
    model, x = nn.GRU(3, 4, bidirectional=True), pn.randn(6, 2, 3)
    reports = []
    for input in (x, nn.utils.rnn.pack_padded_sequence(x, [6, 6])):
        with pn.diagnose(model) as report:
            model(input)[1].sum().backward()
        reports.append(report.time_norms["l0_reverse"])
    assert reports[0] == pytest.approx(reports[1])
    assert reports[0][0] > reports[0][-1]


@pytest.mark.parametrize("kind", [nn.RNN, nn.LSTM, nn.GRU])
def test_scans_are_joined_only_where_one_carries_on_from_another(kind, backend):
    model, x = kind(3, 4), pn.randn(12, 6, 3)

    def time_norms(outputs):
        with pn.diagnose(model) as report:
            outputs().sum().backward()
        return report.time_norms["l0"]

    def in_two_chunks():
        first, state = model(x[:5])
        return pn.cat([first, model(x[5:], state)[0]])

    whole = time_norms(lambda: model(x)[0])
    assert time_norms(in_two_chunks) == pytest.approx(whole)
    assert time_norms(lambda: model(x)[0] + model(x)[0]) == pytest.approx(whole)
    packed = nn.utils.rnn.pack_padded_sequence(x, [12, 2, 2, 1, 1, 1])
    assert len(time_norms(lambda: model(packed)[0].data)) == 12


def test_layer_norms_are_those_of_this_pass_alone(backend):
    model = mlp(nn.Tanh, 1)
    x = pn.randn(4, 8)
    model(x).sum().backward()
    expected = [pn.cat([p.grad.flatten() for p in model[i].parameters()]).norm() for i in (0, 2)]
    with pn.diagnose(model) as report:
        for _ in range(2):
            model(x).sum().backward()
        model.zero_grad()
    model(x * 5).sum().backward()
    assert list(report.gradient_norms) == ["0", "2"]
    assert list(report.gradient_norms.values()) == pytest.approx([n.item() for n in expected])


def test_gradients_that_vanish_explode_or_never_arrive(fast_backend):
    x = pn.randn(32, 8)
    assert kinds(examine(mlp(nn.Sigmoid, 8), x)) == [("vanishing", "0")]
    model = mlp(nn.ReLU, 8)
    for parameter in model.parameters():
        nn.init.normal_(parameter, std=3)
    assert "exploding" in dict(kinds(examine(model, x)))
    model = Loop(pn.tanh)
    model.forgotten = nn.Linear(1, 1, bias=False)
    assert kinds(examine(model, x)) == [("no gradient", "forgotten.weight")]
    model.forgotten.requires_grad_(False)
    assert examine(model, x).healthy
    assert "detect_anomaly" in str(examine(model, x * np.nan))


@pytest.mark.parametrize("kind", ["RNN", "LSTM", "GRU"])
def test_time_norms_are_the_whole_gradient_of_each_state(kind, backend, torch):
    model, x, seed = (
        getattr(nn, kind)(2, 3, bidirectional=True),
        pn.randn(5, 2, 2),
        pn.randn(5, 2, 6),
    )
    with pn.diagnose(model) as report:
        out, last = model(x)
        ((out * seed).sum() + (last[0] if kind == "LSTM" else last).sum()).backward()

    for suffix, times, columns in [("l0", range(5), 0), ("l0_reverse", range(4, -1, -1), 3)]:
        cell = getattr(torch.nn, f"{kind}Cell")(2, 3)
        weights = {name: getattr(model, f"{name}_{suffix}").tolist() for name in cell.state_dict()}
        cell.load_state_dict({name: torch.tensor(values) for name, values in weights.items()})
        state, hs, loss = None, {}, 0
        for t in times:
            state = cell(torch.tensor(x[t].tolist()), state)
            h = hs[t] = state[0] if kind == "LSTM" else state
            loss = loss + (h * torch.tensor(seed[t, :, columns : columns + 3].tolist())).sum()
        grads = torch.autograd.grad(loss + h.sum(), [hs[t] for t in range(5)])
        assert report.time_norms[suffix] == pytest.approx(
            [g.norm().item() for g in grads], rel=1e-4
        )


@pytest.mark.parametrize(("radius", "found"), [(0.5, "vanishing"), (1, None), (1.5, "exploding")])
@pytest.mark.parametrize("by_hand", [False, True])
def test_the_spectral_radius_decides(radius, found, by_hand, backend):
    model = (nn.RNNCell if by_hand else nn.RNN)(1, 2, bias=False)
    list(model.parameters())[1].data.copy_(pn.eye(2) * radius)
    x = pn.zeros(30, 1, 1)
    with pn.diagnose(model) as report:
        for _ in range(2):
            h = None if by_hand else model(x)[1]
            for step in x if by_hand else ():
                h = model(step, h)
            h[..., 0].sum().backward()
    (norms,) = report.time_norms.values()
    assert norms == pytest.approx([radius ** (29 - t) for t in range(30)], rel=1e-4)
    through_time = [f.kind for f in report.findings if "through time" in f.text]
    assert through_time == ([found] if found else [])
    assert "t = 29" in str(report)


@pytest.mark.parametrize("kind", ["relu", "tanh", "sigmoid", "gpt", "rnn", "lstm", "gru"])
def test_healthy_models_get_no_alarm_and_train_as_they_would(kind, fast_backend):
    def train(watched_steps):
        pn.manual_seed(0)
        if kind in ("relu", "tanh", "sigmoid"):
            model = mlp({"relu": nn.ReLU, "tanh": nn.Tanh, "sigmoid": nn.Sigmoid}[kind], 3, 32)
            x = pn.randn(64, 32)
            criterion, y = F.mse_loss, x[:, :1].sin()
        else:
            gpt = kind == "gpt"
            model = pn.models.GPT(9, 16, 2, 2, 16) if gpt else Language(kind)
            x = y = pn.randint(0, 9, (4, 16))
            criterion = lambda logits, y: F.cross_entropy(logits.mT, y)  # noqa: E731
        optimizer = pn.optim.Adam(model.parameters(), lr=3e-3)

        @pn.capture
        def step():
            optimizer.zero_grad()
            loss = criterion(model(x), y)
            loss.backward()
            optimizer.step()
            return loss

        for i in range(100):
            if i in watched_steps:
                with pn.diagnose(model) as report:
                    step()
                assert report.gradient_norms
                assert str(report).endswith("No problem was found."), report
            else:
                loss = step()
        return loss.item()

    assert train((0, 50, 98)) == train(())


class Language(nn.Module):
    def __init__(self, kind):
        super().__init__()
        self.table, self.head = nn.Embedding(9, 8), nn.Linear(16, 9)
        self.rnn = getattr(nn, kind.upper())(8, 16, batch_first=True)

    def forward(self, ids):
        return self.head(self.rnn(self.table(ids))[0])


def test_misuse():
    with pytest.raises(TypeError, match="expected a model"), pn.diagnose(pn.ones(1)):
        pass
    model = mlp(nn.ReLU, 1)
    with pn.diagnose(model) as report:
        assert "Nothing was seen" in str(report)
        model(pn.ones(0, 8)).sum().backward()
    assert report.dead == {}


@pytest.mark.parametrize("normalised", [False, True])
@pytest.mark.parametrize("length", [5, 9])
def test_the_neurons_of_a_convolution_are_its_channels(normalised, length, backend):
    layers = [nn.Conv1d(2, 5, 3, padding=1), *[nn.BatchNorm1d(5)] * normalised]
    with pn.no_grad():
        layers[-1].bias[1:] = -50
    report = examine(nn.Sequential(*layers, nn.ReLU(), nn.Conv1d(5, 1, 1)), pn.randn(8, 2, length))
    (units,) = report.units.values()
    assert units.dead == [1, 2, 3, 4]
    assert ("dead", units.name) in kinds(report)


def test_a_batch_as_large_as_a_norm_is_wide_is_not_taken_for_channels():
    model = nn.Sequential(nn.BatchNorm1d(4), nn.ReLU())
    with pn.no_grad():
        model[0].bias[1] = -50
    (units,) = examine(model, pn.randn(4, 4)).units.values()
    assert units.dead == [1]


BIAS = [0.0, -50.0, 0.0, -50.0]
AFTER_CHANNELS = {
    "conv1d": lambda x, b: F.conv1d(x, pn.randn(4, 4, 3), b),
    "no batch": lambda x, b: F.conv1d(x[0], pn.randn(4, 4, 3), b),
    "groups": lambda x, b: F.conv_transpose1d(x, pn.randn(4, 2, 3), b, groups=2),
    "batch_norm": lambda x, b: F.batch_norm(x, None, None, None, b, training=True),
    "pooled": lambda x, b: F.max_pool1d(F.conv1d(x, pn.randn(4, 4, 1), b), 8),
    "chunk": lambda x, b: F.conv1d(x, pn.randn(8, 4, 3), b.repeat(2)).chunk(2, 1)[1],
    "transposed": lambda x, b: F.conv1d(x, pn.randn(4, 4, 3), b).mT,
    "averaged": lambda x, b: F.conv1d(x[:4], pn.randn(4, 4, 1), b).amax(-1),
    "linear": lambda x, b: F.linear(F.conv1d(x, pn.randn(6, 4, 1)), pn.randn(4, 32) / 9, b),
}


@pytest.mark.parametrize("name", AFTER_CHANNELS)
def test_the_neurons_after_a_bare_function_are_found(name, fast_backend):
    with pn.diagnose(nn.Module()) as report:
        F.relu(AFTER_CHANNELS[name](pn.randn(6, 4, 32), pn.tensor(BIAS)))
    (units,) = report.units.values()
    assert (len(units.counts), units.dead) == (4, [1, 3])
