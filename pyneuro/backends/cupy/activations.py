"""Plans the launches of activations.cu."""

from pyneuro.backends.cupy.plan import Plan
from pyneuro.backends.cupy.sources import variants
from pyneuro.backends.cupy.view import View
from pyneuro.backends.cupy.walk import launch_walk
from pyneuro.backends.operators import Activation

SOURCE = variants("activations.cu")
NO_ACTIVATION = len(Activation)


def activation(plan: Plan, kind: Activation, z: View, out: View) -> None:
    launch_walk(plan, SOURCE[out.dtype], "activation", out, [z, out], kind)


def activation_backward(plan: Plan, kind: Activation, saved: View, grad: View, out: View) -> None:
    launch_walk(plan, SOURCE[out.dtype], "activation_backward", out, [saved, grad, out], kind)
