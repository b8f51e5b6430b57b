"""The generator reaches every public operation but those listed here."""

import inspect
import re

import pyneuro as pn
import pyneuro.nn.functional as F
from tests.differential.engines import leading_backend
from tests.differential.forms import FAMILIES
from tests.differential.generate import generate
from tests.differential.trace import trace

NOT_REACHED = {
    "whose values are unset": "empty empty_like new_empty",
    "that bring in outside data": "from_numpy from_dlpack new",
    "that describe a tensor": """
        data_ptr dim element_size is_contiguous is_floating_point is_tensor item ndimension nelement
        numel numpy result_type size stride
    """,
    "that move a tensor": "cpu cuda pin_memory",
    "that steer autograd": "detach_ requires_grad_",
    "that PyTorch lacks": "entropy",
    "that read or change a setting": """
        capture enable_grad get_default_device get_float32_matmul_precision inference_mode
        set_float32_matmul_precision set_printoptions
    """,
}
_BY_OPERATOR = {
    "+=": "add_",
    "-=": "sub_",
    "/=": "div_",
    "//=": "floor_divide_",
    "%=": "remainder_",
    "**=": "pow_",
    "&=": "bitwise_and_",
    "|=": "bitwise_or_",
    "^=": "bitwise_xor_",
    "&": "bitwise_and",
    "|": "bitwise_or",
    "^": "bitwise_xor",
    "@": "matmul",
}


def public_operations():
    """Each function's names. Some have several, such as ``clip`` and ``clamp``."""
    found = [(name, getattr(pn, name)) for name in pn.__all__]
    found = [(name, x) for name, x in found if ".autograd." in str(getattr(x, "__module__", ""))]
    found += [(name, getattr(x, name)) for x in (F, pn.linalg, pn.special) for name in x.__all__]
    found += inspect.getmembers(pn.Tensor)
    names = {}
    for name, function in found:
        if inspect.isfunction(function) and not name.startswith("_"):
            names.setdefault(function, set()).add(name)
    return names.values()


def working_statements(form):
    """The text of the first program made of this form that runs to its end."""
    for seed in range(100):
        program = generate(seed, only=form)
        text = " ".join(x.text for x in program.statements)
        is_only_preparation = re.fullmatch(r"(x\d+\.clone\(\))?( pn.autograd.*)?", text)
        is_written = not is_only_preparation or "clone" in form.template
        if text and is_written and not trace(leading_backend(), program)[-1].error:
            return text
    raise AssertionError(f"no program can run {form.template}")


def test_every_public_operation_is_generated_or_listed():
    text = " ".join(working_statements(form) for forms, _ in FAMILIES.values() for form in forms)
    text += " ".join(x.text for seed in range(100) for x in generate(seed).statements)
    assert all(call in text for call in ("autograd.grad(", "inputs=[", "step_aliases("))
    reached = set(re.findall(r"\.(\w+)\(", text))
    reached |= {name for sign, name in _BY_OPERATOR.items() if f" {sign} " in text}
    missed = {name for names in public_operations() if not names & reached for name in names}
    assert missed == set(" ".join(NOT_REACHED.values()).split())
