import pyneuro as pn
import pyneuro.nn.functional as F
from pyneuro.autograd.origins import OriginKeeper, current_origin, running_node
from pyneuro.backends import observing
from pyneuro.backends.observer import kernel_name


class Witness(OriginKeeper):
    def __init__(self):
        super().__init__()
        self.seen = []

    def on_kernel(self, kernel, args):
        super().on_kernel(kernel, args)
        self.seen.append((kernel_name(kernel), current_origin(), running_node()))


def test_a_backward_kernel_has_the_origin_of_its_forward_operation(backend):
    z = pn.tensor([2.0, 1.0], requires_grad=True)
    with observing(witness := Witness()):
        p = F.softmax(z, dim=-1)
        p.sum().backward()
    by_kernel = {name: (origin, node) for name, origin, node in witness.seen}
    origin, node = by_kernel["softmax"]
    assert (origin.operation, origin.file, node) == ("softmax", __file__, None)
    assert origin.code == "p = F.softmax(z, dim=-1)"
    assert by_kernel["softmax_backward"] == (origin, p.grad_fn)
    assert str(origin) == f"softmax at {__file__}, line {origin.line}: {origin.code}"


def test_the_operation_is_the_one_that_the_user_called(backend):
    x = pn.tensor([2.0, 1.0], requires_grad=True)
    with observing(witness := Witness()):
        F.mse_loss(x, 1 - x)
    operations = [origin.operation for _, origin, _ in witness.seen]
    assert operations[0] == "sub"
    assert set(operations[1:]) == {"mse_loss"}


def test_in_place_and_custom_operations_have_their_own_names(backend):
    class Double(pn.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            return x + x

        @staticmethod
        def backward(ctx, grad):
            return grad + grad

    x = pn.tensor(2.0, requires_grad=True)
    with observing(witness := Witness()):
        x.detach().relu_()
        Double.apply(x).backward()
    assert witness.seen[0][1].operation == "relu"
    assert {origin.operation for _, origin, node in witness.seen if node} == {"Double"}


def test_a_forward_pass_that_nobody_watched_has_only_its_name(backend):
    y = pn.tensor(2.0, requires_grad=True).log()
    with observing(witness := Witness()):
        y.backward()
    assert [str(origin) for _, origin, node in witness.seen if node] == ["log"]
