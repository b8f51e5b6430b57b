"""An older processor gets the next instruction set down, and never an illegal instruction."""

import platform
import shutil

import pytest

from pyneuro.backends import BackendUnavailableError
from pyneuro.backends.cython import backend

pytestmark = pytest.mark.skipif(
    len(backend.INSTRUCTION_SETS) == 1, reason="this processor has only one instruction set"
)


@pytest.mark.usefixtures("fast_backend")
@pytest.mark.parametrize("usable", [["avx2", "baseline"], ["baseline"]])
def test_the_best_that_runs_is_chosen_and_a_better_is_refused(monkeypatch, usable):
    monkeypatch.delenv("PYNEURO_SIMD", raising=False)
    monkeypatch.setattr(backend._import_binding(), "can_run", usable.__contains__)
    assert backend._choose_instruction_set(backend._import_binding(), None) == usable[0]
    with pytest.raises(BackendUnavailableError, match=r"lacks the avx512 .* unset PYNEURO_SIMD"):
        backend.CythonBackend("avx512")


TRAINING = """
import pyneuro as pn
from pyneuro.backends import find_backend
pn.manual_seed(0)
for dtype in pn.float32, pn.float64:
    attend = pn.nn.TransformerEncoderLayer(20, 2, 33, activation="gelu").to(dtype)
    recur, x = pn.nn.LSTM(20, 7).to(dtype), pn.randn(9, 3, 20, dtype=dtype)
    optimizer = pn.optim.AdamW([*attend.parameters(), *recur.parameters()])
    for _ in range(2):
        loss = recur(attend(x))[0].log_softmax(-1).mean()
        loss.backward()
        optimizer.step()
    print(loss.item())
print(find_backend().simd)
"""


@pytest.mark.slow
@pytest.mark.skipif(
    platform.system() != "Linux" or not shutil.which("qemu-x86_64"), reason="it needs qemu-user"
)
@pytest.mark.parametrize(
    ("processor", "expected"),
    [
        ("Haswell", "avx2"),
        ("Haswell,-fma", "baseline"),
        ("Haswell,-xsave", "baseline"),  # the operating system does not keep the wide registers
        ("SandyBridge", "baseline"),
        ("Nehalem", "baseline"),
    ],
)
def test_training_on_an_emulated_processor(run_script, processor, expected):
    emulator = ["qemu-x86_64", "-cpu", processor]
    variables = {"PYNEURO_SIMD": "", "OPENBLAS_CORETYPE": "Nehalem"}  # NumPy must run there too
    *losses, chosen = run_script(TRAINING, under=emulator, **variables).stdout.split()
    *real_losses, _ = run_script(TRAINING).stdout.split()
    assert chosen == expected
    assert list(map(float, losses)) == pytest.approx(list(map(float, real_losses)), rel=1e-5)
