"""What is particular to tensors on a GPU."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import pyneuro as pn
from pyneuro import nn
from pyneuro.autograd.graph import wrap
from pyneuro.nn import functional as F


def test_cpu_and_cuda_name_the_two_sides(cuda):
    x = pn.ones(2, requires_grad=True)
    assert x.is_cuda
    assert x.cuda() is x
    for on_cpu in (
        x.cpu(),
        x.to(backend="cpu"),
        pn.ones(2, device="cpu"),
        x.new_ones(2, device="cpu"),
    ):
        assert not on_cpu.is_cuda
        assert on_cpu.tolist() == [1, 1]
    assert not nn.Linear(2, 2).cpu().weight.is_cuda
    (x.cpu() * 3).sum().backward()
    assert (x.grad.backend, x.grad.tolist()) == ("cupy", [3, 3])
    with pytest.raises(RuntimeError, match=r"cupy.*python|python.*cupy"):
        x + pn.ones(2, backend="python")


def test_values_are_copied_to_and_from_numpy(cuda):
    array = np.arange(6.0).reshape(2, 3).T
    x = pn.from_numpy(array)
    array[0, 0] = x.numpy()[0, 1] = 9
    assert x.tolist() == pickle.loads(pickle.dumps(x)).tolist() == [[0, 3], [1, 4], [2, 5]]
    assert repr(x[0].float()) == "tensor([0., 3.])"


def test_an_upload_never_reads_the_callers_memory_which_may_be_pinned(host, monkeypatch):
    runtime, sources = host.device.cupy.cuda.runtime, []
    real = runtime.memcpyAsync

    def note_source(target, source, *rest):
        sources.append(source)
        real(target, source, *rest)

    monkeypatch.setattr(runtime, "memcpyAsync", note_source)
    array = np.ones(3, np.float32)
    for make in (pn.tensor, pn.from_numpy):
        make(array)
    assert len(sources) == 2
    assert array.ctypes.data not in sources


def test_the_users_cupy_stream_stays_current(cuda):
    streams = cuda.device.cupy.cuda
    before, theirs = streams.get_current_stream(), streams.Stream(non_blocking=True)
    theirs.use()
    try:
        assert pn.ones(2).sum().item() == 2
        assert streams.get_current_stream() is theirs
    finally:
        before.use()


@pytest.mark.parametrize("shift", [1, -1])
def test_two_imports_of_one_buffer_are_known_to_overlap(cuda, shift):
    cupy, whole = pytest.importorskip("cupy"), pn.arange(5002.0)

    def imported(part):
        """As DLPack makes it: in memory that knows nothing of the whole."""
        memory = cupy.cuda.UnownedMemory(part.data_ptr(), part.nbytes, whole, 0)
        return wrap(cupy.ndarray(part.shape, part.dtype, cupy.cuda.MemoryPointer(memory, 0)), cuda)

    target = imported(whole[1:-1])
    target += imported(whole[1 + shift : 5001 + shift])
    assert target.tolist() == [2 * n + shift for n in range(1, 5001)]


@pytest.mark.parametrize(
    "read",
    [
        lambda path: pn.ones(1).item(),
        lambda path: pn.ones(0).tolist(),
        lambda path: pn.cuda.synchronize(),
        lambda path: pn.save({"weight": pn.ones(2)}, path),
    ],
)
def test_a_bad_id_is_raised_at_the_next_read_and_only_once(cuda, read, tmp_path):
    step = pn.capture(lambda ids: F.embedding(ids, pn.ones(5, 2)))
    for token in (0, 1, 7, 2):
        step(pn.tensor([token]))
    with pytest.raises(IndexError, match="token id 7 is out of range for a table of 5 rows"):
        read(tmp_path / "checkpoint")
    assert not list(tmp_path.iterdir())
    read(tmp_path / "checkpoint")


@pytest.mark.parametrize("shape", [(2**40,), (2**31, 2**31, 4)])
def test_too_large_an_array_is_a_memory_error(cuda, shape):
    with pytest.raises(MemoryError, match=r"GPU has no room .* smaller batch"):
        pn.empty(shape)


def test_a_full_gpu_is_a_memory_error(host):
    host.device.pool.capacity = host.device.pool.used_bytes() + 100
    with pytest.raises(MemoryError, match="GPU has no room for a float32 array of shape"):
        pn.empty(26)


def test_a_kernel_refuses_numpys_arrays(cuda):
    with pytest.raises(TypeError, match=r"copy: .* not numpy\.ndarray"):
        cuda.kernels.copy(np.ones(2), pn.empty(2)._array)


def test_equal_numbers_of_other_kinds_do_not_share_a_plan(cuda):
    assert [str(pn.full((), zero).item()) for zero in (0.0, -0.0)] == ["0.0", "-0.0"]


def test_several_threads(cuda):
    def work(k):
        x = pn.full((9, 9), float(k), backend="cupy")
        step = pn.capture(lambda a: (a @ a + 1).sum())
        return [step(x).item() for _ in range(20)]

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(4))) == [[81 * (9 * k * k + 1)] * 20 for k in range(4)]


def test_another_thread_may_allocate_and_read_during_a_capture(cuda):
    x = pn.full((3,), 2.0)
    stream = cuda.capture_lanes[0].stream
    with ThreadPoolExecutor(1) as pool:
        stream.begin_capture()
        try:
            doubled = pool.submit(lambda: (x + x).tolist()).result()
        finally:
            stream.end_capture()
    assert doubled == [4, 4, 4]


def test_memory_is_counted(cuda, pytestconfig):
    if pytestconfig.getoption("--no-pool"):
        pytest.skip("needs a GPU's memory pool")
    x = pn.empty(2**20)
    used = pn.cuda.memory_allocated()
    assert x.numel() * 4 <= used <= pn.cuda.memory_reserved()
    del x
    pn.cuda.empty_cache()
    assert pn.cuda.memory_allocated() <= used - 2**22


def test_the_cuda_namespace(cuda):
    assert (pn.cuda.is_available(), pn.cuda.device_count(), pn.cuda.current_device()) == (
        True,
        1,
        0,
    )
    assert pn.cuda.get_device_name(0) == cuda.details()["GPU"]
    pn.cuda.manual_seed_all(5)
    assert pn.initial_seed() == 5
    with pytest.raises(ValueError, match="CUDA_VISIBLE_DEVICES"):
        pn.cuda.synchronize("cuda:1")


def test_dlpack_export_raises_a_pending_error(cuda):
    rows = pn.ones(3, 2)[pn.tensor([7])]
    with pytest.raises(IndexError, match="index 7 is out of range"):
        rows.__dlpack__()


def test_dlpack_with_cupy(gpu):
    cupy = pytest.importorskip("cupy")
    with cupy.cuda.Stream(non_blocking=True):
        theirs = cupy.arange(6.0).reshape(2, 3).T
        ours = pn.from_dlpack(theirs)
        ours *= 2
        assert ours.backend == gpu
        assert cupy.from_dlpack(ours).tolist() == theirs.tolist() == [[0, 6], [2, 8], [4, 10]]


def test_dlpack_with_pytorch(gpu, torch):
    if not torch.cuda.is_available():
        pytest.skip("needs a GPU build of PyTorch")
    theirs = torch.arange(6.0, device="cuda")
    ours = pn.from_dlpack(theirs)
    ours *= 2
    torch.from_dlpack(ours).add_(1)
    assert ours.tolist() == theirs.tolist() == [1, 3, 5, 7, 9, 11]
