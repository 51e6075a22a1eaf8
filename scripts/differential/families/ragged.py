"""Ops on ragged tensors, which are flat values and the splits between rows."""

import itertools
from typing import Any

from ..case import Case, Family, Shape, cycle
from ..graph import Tensor

cases = Family()


def _splits(c: Case, rows: int, depth: int) -> tuple[list[Tensor], int]:
    """Nested row splits, sometimes hidden, and the number of flat values that they describe."""
    nested = []
    for _ in range(depth):
        splits = [0, *itertools.accumulate(c.between(0, 3) for _ in range(rows))]
        hidden = not c.wants_fault and c.chance(0.3)
        nested.append(c.data([rows + 1], "int64", cycle(*splits)) if hidden else c.long(splits))
        rows = splits[-1]
    return nested, rows


@cases("RaggedRange", 30)
def range_(c: Case) -> None:
    rows = c.size()
    bounds = [(0, 2), (1, 5), (1, 2)]
    c.emit(*(c.small(c.pick([], [rows], [rows]), "int32", low, high) for low, high in bounds))


@cases("RaggedTensorToTensor", 64)
def to_tensor(c: Case) -> None:
    c.allows_stray_scalars = False
    rows, depth, inner = c.size(), c.pick(1, 1, 2), c.full_shape(0, 1)
    if c.chance(0.6):
        partitions, count = _splits(c, rows, depth)
        kinds = ["ROW_SPLITS"] * depth
    else:
        count, depth = c.size() if rows else 0, 1
        partitions = [c.long(rows), c.long(sorted(c.between(0, rows - 1) for _ in range(count)))]
        kinds = ["FIRST_DIM_SIZE", "VALUE_ROWIDS"]
    outer: Shape = [c.pick(-1, -1, c.size()) for _ in range(depth + 1)]
    shape = c.long(c.pick(-1, outer + inner, outer + [-1] * len(inner)))
    values, default = c.small([count, *inner], "int32"), c.small(c.pick([], inner), "int32")
    c.emit(shape, values, default, partitions, row_partition_types=kinds)


@cases("RaggedTensorToSparse", 20)
def to_sparse(c: Case) -> None:
    splits, count = _splits(c, c.size(), c.between(1, 2))
    c.emit(splits, c.data([count, *c.full_shape(0, 1)]))


@cases("RaggedGather", 26)
def gather(c: Case) -> None:
    rows, depth, picks = c.between(1, 4), c.between(1, 2), c.shape(1, 2)
    splits, count = _splits(c, rows, depth)
    values = c.data([count, *c.full_shape(0, 1)])
    c.emit(splits, values, c.below(rows, picks), OUTPUT_RAGGED_RANK=depth + len(picks) - 1)


@cases("RaggedTensorToVariant RaggedTensorFromVariant", 10)
def through_variant(c: Case) -> None:
    depth, batched = c.between(1, 2), c.chance()
    splits, count = _splits(c, c.between(1, 3), depth)
    values = c.data([count, *c.full_shape(0, 1)])
    encoded = c.one("RaggedTensorToVariant", splits, values, batched_input=batched)
    ranks: dict[str, Any] = {"input_ragged_rank": depth - batched, "output_ragged_rank": depth}
    parts = c.add("RaggedTensorFromVariant", encoded, Tvalues="float32", **ranks)
    c.fetch(c.one("Shape", encoded), *parts)


@cases("RaggedBincount", 16)
def bincount(c: Case) -> None:
    (splits,), count = _splits(c, c.size(), 1)
    c.emit(splits, c.below(4, [count], "int32"), c.known(c.size()), c.data(c.pick([0], [count])))


@cases("RaggedCross", 14)
def cross(c: Case) -> None:
    rows = c.between(1, 3)
    splits, count = _splits(c, rows, 1)
    ragged, dense = [c.data([count], "int64")], [c.data([rows, c.between(1, 2)], "int64")]
    attrs: dict[str, Any] = {"out_values_type": "int64", "out_row_splits_type": "int64"}
    attrs |= {"input_order": "RD", "hashed_output": True, "num_buckets": 9, "hash_key": 1}
    c.emit(ragged, splits, [], [], [], dense, **attrs)


@cases("RaggedFillEmptyRows", 12)
def fill_empty_rows(c: Case) -> None:
    rows, count = c.between(1, 4), c.size()
    ids = c.long(sorted(c.between(0, rows - 1) for _ in range(count)))
    c.emit(ids, c.data([count]), c.long(rows), c.data([]))
