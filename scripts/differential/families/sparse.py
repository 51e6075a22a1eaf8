"""Ops on sparse tensors, which are triples of indices, values and a dense shape."""

import itertools
import math
from typing import Any

from ..case import Case, Family, Shape, cycle
from ..graph import Tensor

cases = Family()


def sparse(c: Case, shape: Shape, dtype: str = "float32") -> list[Tensor]:
    """A valid sparse tensor in row-major order. Its indices are sometimes hidden."""
    places = list(itertools.product(*map(range, shape)))
    chosen = sorted(c.rng.sample(places, min(len(places), c.size())))
    flat, size = [i for place in chosen for i in place], [len(chosen), len(shape)]
    hidden = not c.wants_fault and c.chance(0.3)
    indices = c.data(size, "int64", cycle(*flat)) if hidden else c.long(flat, size)
    return [indices, c.small(size[:1], dtype, low=0), c.long(shape)]


def _columns(tensors: list[list[Tensor]]) -> list[list[Tensor]]:
    return [[tensor[part] for tensor in tensors] for part in range(3)]


@cases("SparseToDense", 50)
def to_dense(c: Case) -> None:
    indices, values, shape = sparse(c, c.shape(1, 3), "int32")
    values = c.small([], "int32") if c.chance(0.25) else values
    c.emit(indices, shape, values, c.small([], "int32"), validate_indices=c.chance(0.7))


@cases("SparseToDense", 16)
def vector_to_dense(c: Case) -> None:
    size = c.between(1, 5)
    indices = c.below(size, c.shape(0, 1), "int32")
    c.emit(indices, c.known([size]), c.known(1), c.known(0), validate_indices=c.chance())


@cases("SparseReshape", 40)
def reshape(c: Case) -> None:
    shape = c.shape(1, 3)
    indices, _, dense_shape = sparse(c, shape)
    target = c.pick([-1], [shape[0], -1], [-1, shape[-1]], [math.prod(shape), 1], shape[::-1], [-1, 2])
    c.emit(indices, dense_shape, c.long(target))


@cases("SparseFillEmptyRows", 30)
def fill_empty_rows(c: Case) -> None:
    c.emit(*sparse(c, c.shape(1, 3), "int64"), c.small([], "int64"))


@cases("SparseReorder SparseSoftmax SerializeSparse SerializeManySparse", 10)
def unary(c: Case) -> None:
    c.emit(*sparse(c, c.full_shape(c.pick(1, 2, 2), 3)))


@cases("DeserializeSparse DeserializeManySparse", 6)
def deserialize(c: Case) -> None:
    c.emit(c.one("SerializeManySparse", *sparse(c, c.full_shape(2, 3))), dtype="float32")


@cases("SparseTensorDenseMatMul", 32)
def matmul(c: Case) -> None:
    rows, inner, columns = c.shape(3, 3)
    a, b = c.chance(0.3), c.chance(0.3)
    left = sparse(c, [inner, rows] if a else [rows, inner])
    right = c.data([columns, inner] if b else [inner + c.usually(0, 1), columns])
    c.emit(*left, right, adjoint_a=a, adjoint_b=b)


@cases("SparseTensorDenseAdd SparseDenseCwiseMul SparseDenseCwiseAdd SparseDenseCwiseDiv", 10)
def with_dense(c: Case) -> None:
    shape = c.full_shape(1, 3)
    c.emit(*sparse(c, shape), c.data(c.broadcastable(shape) if "Cwise" in c.op else shape))


@cases("SparseAdd SparseSparseMaximum SparseSparseMinimum", 10)
def with_sparse(c: Case) -> None:
    shape = c.full_shape(1, 3)
    c.emit(*sparse(c, shape), *sparse(c, shape), *([c.real(0)] if c.op == "SparseAdd" else []))


@cases("SparseReduceSum SparseReduceMax SparseReduceSumSparse SparseReduceMaxSparse", 12)
def reduction(c: Case) -> None:
    shape = c.full_shape(1, 3)
    c.emit(*sparse(c, shape), c.known(c.axes(len(shape))), keep_dims=c.chance())


@cases("SparseConcat", 20)
def concat(c: Case) -> None:
    shape = c.full_shape(1, 3)
    at = c.between(0, len(shape) - 1)
    parts = [sparse(c, [*shape[:at], c.size(), *shape[at + 1 :]]) for _ in range(2)]
    c.emit(*_columns(parts), concat_dim=c.signed(at, len(shape)))


@cases("SparseSlice", 18)
def slice_(c: Case) -> None:
    shape = c.full_shape(1, 3)
    start, sizes = [c.between(0, size) for size in shape], [c.size() for _ in shape]
    c.emit(*sparse(c, shape), c.long(start), c.long(sizes))


@cases("SparseSplit", 16)
def split(c: Case) -> None:
    shape = c.full_shape(1, 3)
    c.emit(c.long(c.axis(len(shape))), *sparse(c, shape), num_split=c.between(1, 2))


@cases("SparseCross SparseCrossV2 SparseCrossHashed", 16)
def cross(c: Case) -> None:
    batch = c.between(1, 3)
    parts = _columns([sparse(c, [batch, 2], "int64") for _ in range(c.between(1, 2))])
    dense = [c.data([batch, c.between(1, 2)], "int64") for _ in range(c.between(0, 1))]
    if c.op == "SparseCross":
        types: dict[str, Any] = {"out_type": "int64", "internal_type": "int64"}
        c.emit(*parts, dense, hashed_output=True, num_buckets=9, hash_key=1, **types)
    elif c.op == "SparseCrossV2":
        c.emit(*parts, dense, c.const("_", "string"))
    else:
        c.emit(*parts, dense, c.long(9), c.const(False, "bool"), c.const([1, 2], "int64"))


@cases("SparseBincount", 14)
def bincount(c: Case) -> None:
    c.emit(*sparse(c, c.full_shape(1, 2), "int32"), c.known(c.size()), c.data([0]))
