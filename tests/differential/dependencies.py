"""Finds the statements that each gradient depends on, from the leader's autograd graph."""

from pyneuro.autograd.graph import Node, edge_to


class DependencyTracker:
    """Records which statement created each node, while a program runs."""

    def __init__(self):
        self._statement_indices = {}

    def record_nodes(self, index, variables):
        """Assign the nodes that are new in ``variables`` to the statement ``index``."""
        for node in _find_reachable(x.grad_fn for x in variables.values()):
            self._statement_indices.setdefault(node, index)

    def find_dependencies(self, statement, variables):
        """Map each gradient that ``statement`` may compute to the statements on its paths.

        The key None has all the statements that the backward pass can reach.
        """
        nodes = _find_reachable(variables[name].grad_fn for name in statement.roots)
        targets = {f"{name}.grad": x for name, x in variables.items()}
        targets |= {
            result: variables[name]
            for result, name in zip(statement.results, statement.targets, strict=False)
        }
        paths = {None: nodes}
        for name, tensor in targets.items():
            if tensor.requires_grad:
                paths[name] = _find_consumers(nodes, edge_to(tensor))
        return {name: {self._statement_indices[x] for x in path} for name, path in paths.items()}


def is_reachable(tensor, root):
    """Whether a backward pass from ``root`` computes a gradient for ``tensor``."""
    return tensor is root or bool(_find_consumers(_find_reachable([root.grad_fn]), edge_to(tensor)))


def _find_reachable(roots):
    reachable, stack = set(), list(roots)
    while stack:
        node = stack.pop()
        if isinstance(node, Node) and node not in reachable:
            reachable.add(node)
            stack += [edge[0] for edge in node.edges if edge]
    return reachable


def _find_consumers(nodes, target):
    """Those of ``nodes`` that have a path to the edge ``target``."""
    sources = {node: {(id(edge[0]), edge[1]) for edge in node.edges if edge} for node in nodes}
    consumers, frontier = set(), {(id(target[0]), target[1])}
    while found := {node for node in nodes - consumers if sources[node] & frontier}:
        consumers |= found
        frontier = {(id(node), index) for node in found for index in range(node.outputs)}
    return consumers
