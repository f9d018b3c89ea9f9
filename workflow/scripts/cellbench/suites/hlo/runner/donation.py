"""Carries an HLO module's donated buffers over to StableHLO.

The conversion flattens tuples but keeps the old parameter numbers, so it would alias the wrong
buffers. The header's entries are taken out before it, and put back by their flat positions.
"""

import re
from collections.abc import Iterator
from typing import Any

from jaxlib.mlir import ir

_HEADER_ENTRY = re.compile(r",\s*(?:input_output_alias|buffer_donor)=\{(?:[^{}]|\{[\d, ]*\})*\}")
_DONATION = re.compile(r"(?:\{([\d, ]*)\}:\s*)?\((\d+),\s*\{([\d, ]*)\}")

Position = tuple[int, ...]
Donations = dict[Position, Position | None]  # from a parameter's part to the output that reuses it


def take_donations(text: str) -> tuple[str, Donations]:
    donations: Donations = {}
    for found in _DONATION.finditer(" ".join(_HEADER_ENTRY.findall(text))):
        output = None if found[1] is None else _position(found[1])
        donations[int(found[2]), *_position(found[3])] = output
    return _HEADER_ENTRY.sub("", text), donations


def put_donations(main: Any, program_shape: Any, donations: Donations) -> None:
    inputs = list(_leaves_of_all(program_shape.parameter_shapes(), ()))
    outputs = list(_leaves(program_shape.result_shape(), ()))
    present = main.attributes["arg_attrs"] if "arg_attrs" in main.attributes else [()] * len(inputs)
    attributes = [{named.name: named.attr for named in own} for own in present]
    for position, output in donations.items():
        own = attributes[inputs.index(position)]
        if output is None:
            own["jax.buffer_donor"] = ir.BoolAttr.get(True)
        else:
            integer = ir.IntegerType.get_signless(32)
            own["tf.aliasing_output"] = ir.IntegerAttr.get(integer, outputs.index(output))
    main.attributes["arg_attrs"] = ir.ArrayAttr.get(list(map(ir.DictAttr.get, attributes)))


def _leaves(shape: Any, position: Position) -> Iterator[Position]:
    yield from _leaves_of_all(shape.tuple_shapes(), position) if shape.is_tuple() else [position]


def _leaves_of_all(shapes: list[Any], position: Position) -> Iterator[Position]:
    for index, shape in enumerate(shapes):
        yield from _leaves(shape, (*position, index))


def _position(text: str) -> Position:
    return tuple(map(int, re.findall(r"\d+", text)))
