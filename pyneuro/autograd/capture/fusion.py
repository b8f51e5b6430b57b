"""Rewrites a recording to pass over memory fewer times. No rewrite changes a bit of a result."""

from collections import Counter
from dataclasses import replace

from pyneuro.autograd.capture.tape import Buffer, BufferView, Step
from pyneuro.backends import Binary


def fuse(steps: list[Step]) -> list[Step]:
    """Fold each element-wise call that follows a linear layer into that layer's kernel."""
    uses = Counter(view.buffer for step in steps for view in step.get_views())
    seen: set[Buffer] = set()
    fused: list[Step] = []
    for step in steps:
        out = step.args.get("out")
        # A result in a new buffer cannot be one of the linear layer's own inputs.
        is_new = isinstance(out, BufferView) and out.is_whole and out.buffer not in seen
        if not (fused and is_new and _absorb(fused[-1], step, uses)):
            fused.append(step)
        seen.update(view.buffer for view in step.get_views())
    return fused


def _absorb(first: Step, second: Step, uses: Counter[Buffer]) -> bool:
    """Make ``first`` do the work of ``second`` as well, if it can."""
    a, b = first.args, second.args
    if first.name not in ("linear", "linear_backward") or a["kind"] is not None:
        return False
    result_name = "out" if first.name == "linear" else "grad_x"
    result = a[result_name]
    if result is None or not result.is_whole or not _matches(b["out"], result):
        return False
    out = b["out"].laid_out_as(result)
    only_passed_on = result.buffer.is_temporary and uses[result.buffer] == 2

    def is_result(view: object) -> bool:
        return isinstance(view, BufferView) and view.buffer is result.buffer and view.is_whole

    def fits_beside(view: object) -> bool:
        written = (written.buffer for written in first.get_views("written"))
        return (
            isinstance(view, BufferView) and _matches(view, result) and view.buffer not in written
        )

    match first.name, second.name:
        case "linear", "activation" if is_result(b["z"]):
            a.update(kind=b["kind"], activated=out)
        case "linear", "binary" if b["op"] == Binary.ADD and only_passed_on and not a["residual"]:
            this, other = (b["a"], b["b"]) if is_result(b["a"]) else (b["b"], b["a"])
            if not (is_result(this) and fits_beside(other)):
                return False
            a.update(residual=other.laid_out_as(result))
        case "linear_backward", "activation_backward" if only_passed_on and is_result(b["grad"]):
            if not fits_beside(b["saved"]):
                return False
            a.update(kind=b["kind"], saved=b["saved"].laid_out_as(result))
        case _:
            return False
    if only_passed_on:
        a[result_name] = out
    return True


def _matches(view: BufferView, other: BufferView) -> bool:
    return view.contiguous and view.dtype == other.dtype and view.size == other.size


def drop_final_copies(steps: list[Step]) -> list[Step]:
    """A step ends by copying its results out. Where it can, work them out there to begin with."""
    steps = list(steps)
    renamed: dict[Buffer, Buffer] = {}
    for index in reversed(range(len(steps))):
        if steps[index].name != "copy":
            break
        source, target = steps[index].args.values()
        if not isinstance(source, BufferView) or not target.buffer.is_result:
            break
        whole = source.is_whole and source.buffer.is_temporary
        if whole and source.buffer not in renamed:
            renamed[source.buffer] = target.buffer
            del steps[index]
    for step in steps:
        step.map_views(lambda view: replace(view, buffer=renamed.get(view.buffer, view.buffer)))
    return steps
