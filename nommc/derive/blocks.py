"""Which hidden variables are drawn together."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

import numpy as np

from nommc.derive.events import TRUE, Block, emitted
from nommc.errors import ScriptError
from nommc.network.expr import Size, Var, evaluate, leaves
from nommc.network.model import Network

LARGEST_GRID = 1 << 20


def components(names: Iterable[str], ties: Iterable[Iterable[str]]) -> list[tuple[str, ...]]:
    """The connected parts of the names, each in the names' order."""
    part = {name: frozenset([name]) for name in names}
    for tie in ties:
        joined = frozenset[str]().union(*(part[name] for name in tie if name in part))
        part.update(dict.fromkeys(joined, joined))
    return [tuple(name for name in part if name in members) for members in dict.fromkeys(part.values())]


def joint_blocks(network: Network, sizes: Mapping[str, int]) -> list[Block]:
    """The variables of each position that edges connect."""
    ties = [[edge.output, *(read.name for read in edge.reads() if not read.lag)] for edge in network.edges]
    blocks = []
    for sequence in network.sequences:
        names = [variable.name for variable in network.hidden if variable.sequence == sequence]
        for variables in components(names, ties):
            block = Block(variables, sequence)
            blocks += split(network, block, sizes) if _reads_itself(network, block) else [block]
    return blocks


def split(network: Network, block: Block, sizes: Mapping[str, int]) -> list[Block]:
    """The smallest blocks. A switch stays with the variables that it turns on and off."""
    gated = [name for name in block.variables if is_gated(network, name, sizes)]
    ties = [[name, *block.within([emitted(network, name)])] for name in gated]
    blocks = [Block(variables, block.sequence) for variables in components(block.variables, ties)]
    for part in blocks:
        if _reads_itself(network, part):
            names = ", ".join(part.variables)
            raise ScriptError(f"{names} cannot be sampled: a switch ties an empirical draw to what it reads")
    return blocks


def is_gated(network: Network, variable: str, sizes: Mapping[str, int]) -> bool:
    """Whether the variable may go unemitted. Where that is too costly to rule out, it may."""
    condition = emitted(network, variable)
    if condition == TRUE:
        return False
    free = [leaf for leaf in dict.fromkeys(leaves(condition)) if not isinstance(leaf, Size)]
    spans = []
    for leaf in free:
        if not isinstance(leaf, Var) or network.ranges[network.variables[leaf.name].range or ""].from_data:
            return True
        read = network.variables[leaf.name]
        lowest = -1 if not read.observed and is_gated(network, read.name, sizes) else 0
        spans.append(np.arange(lowest, sizes[read.range or ""]))
    named = [leaf.name for leaf in leaves(condition) if isinstance(leaf, Size)]
    known = all(
        name in sizes and name in network.ranges and not network.ranges[name].from_data for name in named
    )
    if not known or np.prod([float(len(span)) for span in spans]) > LARGEST_GRID:
        return True
    grid = dict(zip(free, np.ix_(*spans), strict=True))
    return not evaluate(
        condition, lambda leaf: sizes[leaf.name] if isinstance(leaf, Size) else grid[leaf]
    ).all()


def _reads_itself(network: Network, block: Block) -> bool:
    """Whether the block holds both an empirical draw and the variable that it draws from."""
    for node in network.nodes.values():
        if node.kind == "empirical" and node.over in block.variables:
            touched = {name for e in node.edges for name in (e.output, *(read.name for read in e.reads()))}
            if touched & set(block.variables):
                return True
    return False
