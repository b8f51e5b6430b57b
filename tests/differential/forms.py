"""The statements that programs are made of.

Each line is an f-string over the names in ``operands.py``, and ``<a b c>`` makes a form for each
word. A last ``contiguous()`` or ``clone()`` hides a layout that PyTorch does not promise.
"""

import itertools
import re
from dataclasses import dataclass
from functools import cached_property

from tests.differential.operands import ANY, FLOATS, NUMBERS, WHOLE


@dataclass(frozen=True)
class Form:
    template: str
    dtypes: tuple[str, ...]
    """The dtypes that its subject x may have."""
    ranks: tuple[int, ...]
    """And the numbers of axes."""

    @cached_property
    def code(self):
        return compile(f'f"""{self.template} """', "<form>", "eval")


def forms(lines, dtypes=ANY, ranks=(0, 1, 2, 3, 4)):
    made = []
    for line in lines.strip().splitlines():
        parts = re.split(r"<(\S.*?\S)>(?= |\(|\)|$)", line.strip())
        choices = [part.split() if i % 2 else [part] for i, part in enumerate(parts)]
        made += [Form("".join(words), dtypes, ranks) for words in itertools.product(*choices)]
    return made


AXES = (1, 2, 3, 4)
MATRICES = (2, 3, 4)

VIEWS = [
    *forms("""
        {x}[{view_key}]
        {x}.<view reshape>({reshaped})
        {x}.<view_as reshape_as>({tensor(*shape[::-1])})
        {x}.flatten({pick('', any_dim, (0, dim)[flag])})
        {x}.squeeze({pick('', dims)})
        {x}.unsqueeze({between(-ndim - 1, ndim)})
        {x}.permute({order})
        {x}.<transpose movedim>({dim}, {any_dim})
        {x}.expand({expanded})
        {x}.expand_as({tensor(m, *shape)})
        {x}.<detach contiguous>()
        {x}.data
    """),
    *forms("{x}.t()\n{x}.T", ranks=(1, 2)),
    *forms("{x}.mT\n{x}.diagonal({between(-2, 2)}, {dim}, {any_dim})", ranks=MATRICES),
    *forms(
        """
        {x}[{view_key}]
        {x}.unflatten({dim}, {factors(size)})
        {x}.select({dim}, {position})
        {x}.narrow({dim}, {position}, {between(0, 2)})
        {x}.<split chunk>({m}, {dim})
        {x}.split([{size // 2}, {size - size // 2}], {dim})
        {x}.unbind({dim})
        """,
        ranks=AXES,
    ),
]

WRITES = [
    *forms("""
        {assigned(view_key)}
        {assigned(view_key)}
        {assigned(view_key)}
        {assigned(key)}
        {assigned(key)}
        {assigned(key)}
        {x} <+= -= *= /= //= %= **=> {value}
        {x}.copy_({y})
        {x}.fill_({scalar})
        {x}.masked_fill_({mask}, {scalar})
        {x}.<zero_ neg_ abs_ sign_ square_ floor_ ceil_ round_ relu_>()
        {x}.scatter_({dim}, {ids(size, *with_size(m))}, {pick(number, tensor(*with_size(m)))})
        {x}.scatter_add_({dim}, {ids(size, *with_size(m))}, {tensor(*with_size(m))})
        {x}.index_add_({dim}, {ids(size, m)}, {tensor(*with_size(m))})
        {x}.index_fill_({dim}, {ids(size, m, low=-size)}, {scalar})
        with pn.no_grad(): {x}.<add_ mul_ copy_>({y})
    """),
    *forms("{x} <&= |= ^=> {like}", WHOLE),
    *forms(
        """
        {x}.<add_ sub_>({y}, alpha={pick(2, -1)})
        {x}.<clamp_min_ clamp_max_>({value})
        {x}.clamp_({number}, {number})
        """,
        NUMBERS,
    ),
    *forms(
        """
        {x}.<exp_ log_ sqrt_ sigmoid_ tanh_>()
        {x}.<addcmul_ addcdiv_>({like}, {like}, value={real})
        {x}.lerp_({like}, {pick(real, like)})
        F.<relu leaky_relu elu silu>({x}, inplace=True)
        """,
        FLOATS,
    ),
    *forms("{x}.<tril_ triu_>({between(-2, 2)})", ranks=MATRICES),
    *forms("{x}.fill_diagonal_({number})", ranks=(2,)),
    *forms(
        """
        {x}[1:] <= += *=> shared({x}[:-1])
        {x}[..., :-1] = shared({x}[..., 1:])
        {x} -= shared({x}[0])
        """,
        ranks=AXES,
    ),
]

_STEP = "step_aliases(pn, %r, dict(lr=0.1, weight_decay={pick(0, 0.3)}%s), {aliases})"

OPTIMIZER_STEPS = forms(
    f"""
    {_STEP % ("SGD", ", momentum={pick(0, 0.9)}")}
    {_STEP % ("Adam", "")}
    {_STEP % ("AdamW", "")}
    {_STEP % ("RMSprop", ", momentum={pick(0, 0.5)}, centered={flag}")}
    {_STEP % ("Adagrad", "")}
    {_STEP % ("Adadelta", "")}
    """,
    FLOATS,
)

ELEMENTWISE = [
    *forms("""
        {x} <+ - * / // % **> {value}
        {x} <+ - * /> {y}
        pn.<add sub mul div pow remainder floor_divide>({x}, {y})
        {number} <+ - * / // % **> {x}
        {x}.<eq ne lt le gt ge>({value})
        pn.<maximum minimum logical_and logical_or logical_xor>({x}, {y})
        {x}.<neg abs sign square sqrt rsqrt reciprocal floor ceil round trunc>()
        {x}.<exp expm1 log log1p log2 log10 sin cos tan erf relu sigmoid tanh>()
        {x}.<isnan isinf isfinite logical_not nan_to_num clone float double long bool>()
        {x}.<to type>({any_dtype})
        {x}.type_as({y})
        pn.where({mask}, {x}, {value})
        {x}.where({mask}, {y})
        {x}.masked_fill({mask}, {scalar})
        +{x}
        {x}.isclose({like}, {pick(1e-5, 0.3)}, equal_nan={flag})
    """),
    *forms("{x} <& | ^> {pick(y, 1, True)}\n{x}.bitwise_not()", WHOLE),
    *forms(
        """
        pn.<add sub>({x}, {value}, alpha={pick(2, -1)})
        pn.div({x}, {value}, rounding_mode={pick('floor', 'trunc')!r})
        {x}.clamp({maybe(number)}, {number})
        {x}.clamp({like}, {like})
        {x}.clamp({pick('min', 'max')}={y})
        {x}.<clamp_min clamp_max>({value})
        """,
        NUMBERS,
    ),
    *forms(
        """
        {x}.<addcmul addcdiv>({like}, {like}, value={real})
        {x}.lerp({like}, {pick(real, like)})
        {x}.round(decimals={pick(1, 2, -1)})
        {x}.nan_to_num({real}, {maybe(real)}, {maybe(real)})
        pn.xlogy({x}, {like})
        pn.special.entr({x})
        """,
        FLOATS,
    ),
]

REDUCTIONS = [
    *forms("""
        {x}.<sum prod max min argmax argmin any all median count_nonzero>()
        {x}.<sum amax amin any all logsumexp>({dims}, keepdim={flag})
        {x}.<prod max min argmax argmin median>({any_dim}, keepdim={flag})
        {x}.sum({dim}, dtype={any_dtype})
        {x}.<cumsum cumprod>({dim})
        {x}.<sort argsort>(dim={dim}, descending={flag}, stable=True)
        {x}.topk({between(0, size)}, {dim}, {flag})
        {x}.unique(return_inverse={flag}, return_counts={flag})
        pn.tensor({x}.<equal allclose>({same}))
    """),
    *forms("{x}.diff({between(0, 2)}, {dim})", ranks=AXES),
    *forms("pn.bincount({ids(5, size)}, {maybe(x)}, {n})", ranks=(1,)),
    *forms(
        """
        {x}.<mean var std norm>()
        {x}.mean({dims}, keepdim={flag})
        pn.<var std var_mean>({x}, {dims}, correction={between(0, 2)}, keepdim={flag})
        {x}.norm({pick(0, 1, 2, 3, 0.5, -1, 'inf', '-inf')}, {dims}, {flag})
        pn.linalg.<vector_norm norm>({x}, {pick(1, 2, 1.5, 'inf')}, {dim}, {flag})
        {x}.histc({m}, {pick('0, 0', '-1, 2')})
        pn.histogram({x}.detach(), {m}, range={maybe((-1.0, 2.0))}, density={flag})
        {x}.<softmax log_softmax>({any_dim})
        """,
        FLOATS,
    ),
    *forms(
        "pn.linalg.matrix_norm({x}, {pick(repr('fro'), 1, -1, 'inf')}, {order[:2]}, {flag})",
        FLOATS,
        MATRICES,
    ),
]

ARRANGING = [
    *forms("""
        {x}[{key}]
        {x}[{key}]
        {x}[{key}]
        {x}.gather({dim}, {ids(size, *with_size(n))})
        {x}.scatter({dim}, {ids(size, *with_size(m))}, {pick(number, tensor(*with_size(m)))})
        {x}.scatter_add({dim}, {ids(size, *with_size(m))}, {tensor(*with_size(m))})
        {x}.index_select({dim}, {ids(size, n)})
        {x}.index_add({dim}, {ids(size, m)}, {tensor(*with_size(m))})
        {x}.index_fill({dim}, {ids(size, m, low=-size)}, {scalar})
        {x}.masked_select({mask})
        {x}.nonzero()
        pn.cat([{x}, {tensor(*with_size(n), dtype=maybe('float64'))}, {same}], {dim})
        pn.stack([{x}, {same}], {between(-ndim - 1, ndim)})
        pn.<hstack vstack>([{x}, {same}])
        {x}.repeat({(2, m, 1, 1, 2)[-ndim - flag :]})
        {x}.tile({(m, between(0, 2))})
        {x}.repeat_interleave({between(0, 2)}, {maybe(dim)})
        {x}.roll({between(-4, 4)}{pick('', ', ' + str(dim))})
        {x}.detach().clone().<squeeze_ t_>().contiguous()
        {x}.detach().clone().unsqueeze_({dim}).transpose_(0, -1).contiguous()
        {x}.flip({order[:m]})
        pn.<zeros_like ones_like>({x})
        pn.full_like({x}, {number})
        {x}.<new_zeros new_ones>({(m, n)})
        {x}.new_full({(n,)}, {number})
        {x}.new_tensor([1, {real}])
    """),
    *forms(
        """
        {x}.repeat_interleave({ids(3, size)}, {dim})
        {x}.unfold({dim}, {between(0, size)}, {m}).clone()
        F.pad({x}, {(between(-1, 2), between(-1, 2), 1, 0)[: pick(2, 4)]}, value={maybe(real)})
        """,
        ranks=AXES,
    ),
    *forms("{x}.<tril triu>({between(-2, 2)})", ranks=MATRICES),
    *forms("{x}.diag({between(-2, 2)})", ranks=(1, 2)),
    *forms("pn.meshgrid({x}, {tensor(m)}, indexing={pick('ij', 'xy')!r})", ranks=(1,)),
]

FACTORIES = forms("""
    pn.<zeros ones>({shape}, dtype={any_dtype})
    pn.full({shape}, {number})
    pn.eye({n}, {m})
    pn.arange({pick(0, 1, -0.5)}, {n}, {pick(1, 2, 0.3, -1)})
    pn.<linspace logspace>({real}, {real}, {n})
    pn.as_tensor({x}, dtype={any_dtype})
    pn.tensor({x}.tolist())
""")

PRODUCTS = [
    *forms(
        """
        {x} @ {tensor(last)}
        {x} @ {tensor(*shrunk(shape[:-2]), last, n)}
        {tensor(*pick((), (n,), (2, 1, m)), shape[-2:][0])} @ {x}
        pn.einsum('...i,...i->...', {x}, {like}).contiguous()
        pn.einsum('...i,ji,jk->k...', {x}, {tensor(m, last)}, {tensor(m, 2)}).contiguous()
        """,
        NUMBERS,
        AXES,
    ),
    *forms("{x}.dot({same})\n{x}.outer({tensor(n)})", NUMBERS, (1,)),
    *forms(
        """
        {x}.mm({tensor(last, n)})
        {x}.mv({tensor(last)})
        {x}.trace()
        pn.addmm({tensor(*shrunk((shape[0], n)))}, {x}, {tensor(last, n)}, beta={m - 1}, alpha={m})
        pn.einsum({pick('ij,kj', 'ij,kl->il', 'ab,cb->ca')!r}, {x}, {tensor(m, last)}).contiguous()
        pn.einsum({pick('ij->j', 'ji', 'ii', 'ii->i')!r}, {x})
        """,
        NUMBERS,
        (2,),
    ),
    *forms(
        """
        {x}.bmm({tensor(shape[0], last, n)})
        pn.baddbmm({tensor(m)}, {x}, {tensor(shape[0], last, m)}, beta={m - 1}, alpha={pick(1, 2)})
        """,
        NUMBERS,
        (3,),
    ),
]

_LINEAR = "F.linear({x}, {tensor(m, last)}, {maybe(tensor(m))})"
_ATTENTION = (
    "F.scaled_dot_product_attention("
    "{x}, {tensor(*shrunk(shape[:-2]), m, last)}, {tensor(*shape[:-2], m, n)}, %s).contiguous()"
)
_CONVOLUTION = "{x}, {tensor(%s, m)}, {maybe(tensor(%s))}, {between(1, 2)}, {between(0, 2)}, "

LAYERS = [
    *forms(
        """
        F.<gelu silu logsigmoid>({x})
        F.gelu({x}, approximate='tanh')
        F.<leaky_relu elu>({x}, {real})
        F.softplus({x}, {pick(1.0, 2.0, 0.5)}, {pick(20.0, 1.0)})
        F.softshrink({x}, {pick(0.5, 0.0, 1.0)})
        F.<softmax log_softmax>({x}, {dim})
        F.normalize({x}, {pick(1, 2, 2, 3)}, {dim})
        F.cosine_similarity({x}, {like}, {dim})
        F.one_hot({ids(3, n)}, {pick(-1, 3)})
        """,
        FLOATS,
    ),
    *forms(
        """
        F.glu({x}, {dim})
        F.layer_norm({x}, {shape[-m:]}, {maybe(tensor(*shape[-m:]))}, {maybe(tensor(*shape[-m:]))})
        F.rms_norm({x}, {shape[-m:]}, {maybe(tensor(*shape[-m:]))}, {maybe(1e-5)})
        """,
        FLOATS,
        AXES,
    ),
    # Capture fuses a linear layer with what follows it.
    *forms(
        f"""
        {_LINEAR}
        F.<relu tanh gelu>({_LINEAR})
        {_LINEAR} + {{tensor(*shape[:-1], m)}}
        F.linear(F.<sigmoid silu>({_LINEAR}), {{tensor(n, m)}})
        """,
        FLOATS,
        AXES,
    ),
    *forms("F.embedding({ids(shape[0], n, m)}, {x}, {maybe(pick(0, -1))})", FLOATS, (2,)),
    *forms(
        f"""
        {_ATTENTION % "is_causal={flag}, scale={maybe(0.5)}"}
        {_ATTENTION % "{tensor(shape[-2], m, dtype=maybe('bool'))}"}
        """,
        FLOATS,
        MATRICES,
    ),
    *forms(
        f"""
        F.conv1d({_CONVOLUTION % ("2, shape[-2]", "2")}{{between(1, 2)}})
        F.conv1d({_CONVOLUTION % ("shape[-2], 1", "shape[-2]")}groups={{shape[-2]}})
        F.conv_transpose1d({_CONVOLUTION % ("shape[-2], 2", "2")}dilation={{between(1, 2)}})
        """,
        FLOATS,
        (2, 3),
    ),
    *forms(
        """
        {recurrent(pick('RNN', 'GRU', 'LSTM'), pick(1, 2))}({x})[0].clone()
        {recurrent(pick('RNN', 'GRU'), 1)}({x})[1].clone()
        {recurrent('LSTM', 1)}({x})[1][1].clone()
        F.<max_pool1d avg_pool1d>({x}, {m}, {between(1, 3)}, {between(0, m // 2)})
        F.<adaptive_max_pool1d adaptive_avg_pool1d>({x}, {m})
        F.batch_norm({x}, {positive(shape[1])}, {positive(shape[1])}, training={flag})
        F.batch_norm({x}, None, None, {tensor(shape[1])}, {tensor(shape[1])}, True)
        """,
        FLOATS,
        (2, 3),
    ),
]

_CLASSES = "{x}, {labels(shape[1], shape[0], *shape[2:])}, {maybe(positive(shape[1]))}, {reduction}"

LOSSES = [
    *forms(
        """
        F.<mse_loss l1_loss>({x}, {same}, {reduction})
        F.huber_loss({x}, {same}, {reduction}, delta={pick(1.0, 0.5)})
        F.smooth_l1_loss({x}, {same}, {reduction}, beta={pick(1.0, 0.5, 0.0)})
        F.gaussian_nll_loss({x}, {same}, {fractions(*shape)}, {flag}, {reduction})
        F.binary_cross_entropy({fractions(*shape)}, {fractions(*shape)}, {reduction})
        F.binary_cross_entropy_with_logits({x}, {fractions(*shape)}, {reduction})
        F.kl_div({x}, {fractions(*shape)}, reduction={pick('batchmean', 'sum', 'none')!r})
        F.kl_div({x}, {same}, reduction='none', log_target=True)
        """,
        FLOATS,
    ),
    *forms(
        f"""
        F.<cross_entropy nll_loss>({_CLASSES})
        F.cross_entropy({_CLASSES}, label_smoothing=0.1)
        F.cross_entropy({{x}}, {{fractions(*shape)}}, {{reduction}})
        """,
        FLOATS,
        (2, 2, 3),
    ),
]

RANDOM = forms(
    """
    F.dropout({x}, {pick(0.0, 0.3, 1.0)})
    pn.<rand_like randn_like>({x})
    pn.<rand randn>({shape})
    pn.randint(-2, {m}, {shape})
    pn.randint_like({x}, {m})
    pn.randperm({n})
    pn.normal({real}, 2.0, {shape})
    pn.bernoulli({fractions(*shape)}.detach())
    pn.multinomial({positive(2, 3)}, {m}, {flag})
    pn.zeros_like({x}).<uniform_ normal_ bernoulli_>()
    pn.zeros_like({x}).random_(5)
    """,
    FLOATS,
)

FAMILIES = {
    "views": (VIEWS, 18),
    "writes": (WRITES, 20),
    "optimizer steps": (OPTIMIZER_STEPS, 3),
    "elementwise": (ELEMENTWISE, 20),
    "reductions": (REDUCTIONS, 12),
    "arranging": (ARRANGING, 9),
    "products": (PRODUCTS, 6),
    "layers": (LAYERS, 9),
    "losses": (LOSSES, 4),
    "factories": (FACTORIES, 1),
    "random": (RANDOM, 1),
}
"""Each family's forms, and its share of the statements."""
