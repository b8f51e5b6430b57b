"""The hand calculations of the lessons, done by the engine."""

import math

import pytest

import pyneuro as pn
import pyneuro.nn as nn
import pyneuro.nn.functional as F

pytestmark = pytest.mark.usefixtures("backend")

SCORES = [2.0, 1.0, -1.0]  # for the next word: 好き, 嫌い, 走る


def rounded(tensor, places=3):
    return [round(value, places) for value in tensor.flatten().tolist()]


def layer(weight, bias=None):
    linear = nn.Linear(len(weight[0]), len(weight), bias=bias is not None)
    state = {"weight": weight} if bias is None else {"weight": weight, "bias": bias}
    linear.load_state_dict({key: pn.tensor(values) for key, values in state.items()})
    return linear


# neuron


def test_a_neuron_is_a_weighted_sum_and_a_bias():
    x, w, b = [1.0, 0.0, 2.0], [0.5, -1.0, 0.25], -0.5
    assert (pn.tensor(w) @ pn.tensor(x) + b).item() == 0.5
    assert layer([w], [b])(pn.tensor(x)).item() == 0.5


def test_the_dot_product_measures_similarity():
    along_across_against = pn.tensor([[3.0, 4.0], [-4.0, 3.0], [-3.0, -4.0]])
    w = pn.tensor([3.0, 4.0])
    assert (along_across_against @ w).tolist() == [25, 0, -25]
    assert rounded(F.cosine_similarity(along_across_against, w)) == [1, 0, -1]


# activations


def test_the_sigmoid_squeezes_into_zero_to_one():
    z = pn.tensor([-4.0, -2.0, 0.0, 2.0, 4.0])
    assert rounded(nn.Sigmoid()(z)) == [0.018, 0.119, 0.5, 0.881, 0.982]


@pytest.mark.parametrize(
    ("activation", "slopes"),
    [
        (F.sigmoid, [0.105, 0.25, 0.105]),
        (F.tanh, [0.071, 1, 0.071]),
        (F.relu, [0, 0, 1]),
        (F.gelu, [-0.085, 0.5, 1.085]),
    ],
)
def test_slopes(activation, slopes):
    z = pn.tensor([-2.0, 0.0, 2.0], requires_grad=True)
    activation(z).sum().backward()
    assert rounded(z.grad) == slopes


def test_two_linear_layers_collapse_into_one():
    stretch, swap = layer([[1, 0], [0, 2]]), layer([[0, 1], [1, 0]])
    x = pn.tensor([3.0, 1.0])
    assert stretch(x).tolist() == [3, 2]
    assert swap(stretch(x)).tolist() == [2, 3]
    assert F.linear(x, swap.weight @ stretch.weight).tolist() == [2, 3]


def test_three_relus_make_a_bump_from_which_any_curve_can_be_built():
    bump = nn.Sequential(layer([[1], [1], [1]], [1, 0, -1]), nn.ReLU(), layer([[1, -2, 1]]))
    x = pn.tensor([-2.0, -1.0, -0.5, 0.0, 0.5, 1.0, 2.0]).unsqueeze(1)
    assert rounded(bump(x)) == [0, 0, 0.5, 1, 0.5, 0, 0]


# layers


def test_a_layer_is_a_matrix_a_bias_and_an_activation():
    z = layer([[1, 0, 2], [-1, 1, 0]], [1, -3])(pn.tensor([1.0, 2.0, 0.0]))
    assert z.tolist() == [2, -2]
    assert F.relu(z).tolist() == [2, 0]


def test_a_3_4_3_network_has_31_parameters():
    network = nn.Sequential(nn.Linear(3, 4), nn.ReLU(), nn.Linear(4, 3))
    assert sum(p.numel() for p in network.parameters()) == pn.summary(network).total == 31


# softmax


def test_dividing_by_the_sum_gives_no_probabilities():
    z = pn.tensor(SCORES)
    assert (z / z.sum()).tolist() == [1, 0.5, -0.5]


def test_softmax_by_hand():
    exps = pn.tensor(SCORES).exp()
    assert rounded(exps) == [7.389, 2.718, 0.368]
    assert rounded(exps.sum()) == [10.475]
    assert rounded(exps / exps.sum()) == [0.705, 0.259, 0.035]
    assert rounded(F.softmax(pn.tensor(SCORES), dim=0)) == [0.705, 0.259, 0.035]


def test_subtracting_the_largest_score_changes_nothing_and_stops_overflow():
    z = pn.tensor(SCORES)
    exps = (z - z.max()).exp()
    assert rounded(exps) == [1, 0.368, 0.050]
    assert rounded(exps.sum()) == [1.418]
    assert rounded(exps / exps.sum()) == [0.705, 0.259, 0.035]
    assert (z + 1000).exp().tolist() == [math.inf] * 3
    assert rounded(F.softmax(z + 1000, dim=0)) == [0.705, 0.259, 0.035]


def test_temperature_and_masking():
    z = pn.tensor(SCORES)
    assert rounded(F.softmax(z / 0.01, dim=0)) == [1, 0, 0]
    assert rounded(F.softmax(z / 1e4, dim=0)) == [0.333] * 3
    masked = z.masked_fill(pn.tensor([False, False, True]), -math.inf)
    assert rounded(F.softmax(masked, dim=0)) == [0.731, 0.269, 0]


# losses


def test_cross_entropy_and_its_gradient_p_minus_y():
    z = pn.tensor(SCORES, requires_grad=True)
    loss = F.cross_entropy(z, pn.tensor(0))
    loss.backward()
    assert rounded(loss, 6) == [0.349012]
    assert rounded(z.grad, 4) == [-0.2946, 0.2595, 0.0351]
    assert rounded(-pn.tensor(0.705).log()) == [0.350]  # what rounding p first gives


def test_the_cost_of_giving_the_truth_a_low_probability():
    p = pn.tensor([0.9, 0.5, 0.1, 0.01, 0.0001])
    costs = [0.105, 0.693, 2.303, 4.605, 9.210]
    assert rounded(-p.log()) == costs
    assert rounded(F.binary_cross_entropy(p, pn.ones(5), reduction="none")) == costs


def test_gaussian_likelihood_gives_the_squared_error():
    prediction, truth = pn.tensor([1.0, 2.0, 4.0]), pn.tensor([1.5, 2.0, 3.0])
    densities = (-((truth - prediction) ** 2) / 2).exp() / math.sqrt(2 * math.pi)
    error = F.mse_loss(prediction, truth).item()
    assert error == pytest.approx(1.25 / 3)
    assert -densities.log().mean().item() == pytest.approx((error + math.log(2 * math.pi)) / 2)
    assert F.gaussian_nll_loss(prediction, truth, 1.0).item() == pytest.approx(error / 2)


def test_cross_entropy_is_entropy_plus_divergence():
    p, q = pn.tensor([0.5, 0.25, 0.25]), F.softmax(pn.tensor(SCORES), dim=0)
    entropy, divergence = F.entropy(p), F.kl_div(q.log(), p, reduction="sum")
    assert entropy.item() == pytest.approx(1.5 * math.log(2))
    assert F.cross_entropy(pn.tensor(SCORES), p).item() == pytest.approx(
        (entropy + divergence).item()
    )


# regression


def test_the_logistic_gradient_by_hand_is_autograds():
    x, y = pn.tensor([[1.0, 2.0], [-1.0, 0.5], [0.0, -3.0]]), pn.tensor([1.0, 0.0, 1.0])
    model = layer([[0.3, -0.2]], [0.1])
    z = model(x).squeeze(1)
    F.binary_cross_entropy_with_logits(z, y, reduction="sum").backward()
    assert rounded(model.weight.grad) == rounded((z.sigmoid() - y) @ x)


# backprop


def test_the_deltas_layer_by_layer():
    first, second = layer([[0.5, -1.0], [2.0, 0.3]], [0.1, 0.2]), layer([[1.0, -2.0]], [0.4])
    hidden = first(pn.tensor([1.0, 0.5])).sigmoid()
    a, y = second(hidden).sigmoid(), pn.ones(1)
    F.binary_cross_entropy(a, y).backward()
    delta = a - y  # a bias's gradient is its layer's δ
    assert rounded(second.bias.grad) == rounded(delta)
    assert rounded(first.bias.grad) == rounded(second.weight.T @ delta * hidden * (1 - hidden))


def test_the_xavier_bound():
    weight = nn.init.xavier_uniform_(pn.empty(40, 60), generator=pn.Generator().manual_seed(0))
    assert 0.99 < weight.abs().max().item() / math.sqrt(6 / 100) <= 1


# optimizers


def test_adams_first_step_is_the_rate_whatever_the_gradient():
    w = pn.zeros(3, requires_grad=True)
    (w * pn.tensor([1e-3, -1.0, 1e3])).sum().backward()
    pn.optim.Adam([w], lr=0.1).step()
    assert rounded(w) == [-0.1, 0.1, -0.1]


# regularization


def test_a_norm_sums_the_powers_of_the_sizes():
    v = pn.tensor([3.0, -4.0])
    assert [round(v.norm(p).item(), 3) for p in (1, 2, 3, math.inf)] == [7, 5, 4.498, 4]


def test_a_soft_threshold_reaches_zero_where_descending_the_sign_oscillates():
    shrunk = descended = pn.tensor(0.625)
    paths = []
    for _ in range(5):
        shrunk, descended = F.softshrink(shrunk, 0.25), descended - 0.25 * descended.sign()
        paths.append((shrunk.item(), descended.item()))
    assert paths[2:] == [(0, -0.125), (0, 0.125), (0, -0.125)]


# rnn


@pytest.mark.parametrize("radius", [0.5, 2.0])
def test_a_gradient_is_scaled_by_the_recurrent_weight_at_each_step_back(radius):
    rnn, x = nn.RNN(1, 1, bias=False), pn.zeros(4, 1, requires_grad=True)
    nn.init.ones_(rnn.weight_ih_l0)
    nn.init.constant_(rnn.weight_hh_l0, radius)
    rnn(x)[1].sum().backward()
    assert rounded(x.grad) == [radius**3, radius**2, radius, 1]


# attention


def test_scaling_by_the_root_of_the_width_brings_the_scores_variance_to_one():
    q, k = pn.randn(2, 1000, 16, generator=pn.Generator().manual_seed(0))
    scores = (q * k).sum(-1)
    assert scores.var().item() == pytest.approx(16, rel=0.15)
    assert (scores / math.sqrt(16)).var().item() == pytest.approx(1, rel=0.15)
