"""Top-k, unique, where, sorted search, partition and stitch, and set operations."""

import math

from ..case import Case, Family
from .sparse import sparse

cases = Family()


@cases("TopKV2", 46)
@cases("NthElement", 12)
def top_k(c: Case) -> None:
    shape = c.shape(1, 3)
    x, k = c.small(shape, c.number_type()), c.usually(c.between(0, shape[-1]), shape[-1] + 1)
    c.emit(x, c.known(k))


@cases("InTopK InTopKV2", 12)
def in_top_k(c: Case) -> None:
    rows, classes = c.shape(2, 2)
    inputs = c.data([rows, classes]), c.below(classes, [rows], "int32")
    if c.op == "InTopK":
        c.emit(*inputs, k=2)
    else:
        c.emit(*inputs, c.known(2))


@cases("Unique UniqueWithCounts", 18)
def unique(c: Case) -> None:
    dtype = c.pick("int32", "int64", "string")
    c.emit(c.small(c.usually([c.size()], [2, 2]), dtype, 0, 3), out_idx=c.index_type())


@cases("UniqueV2 UniqueWithCountsV2", 16)
def unique_along_axis(c: Case) -> None:
    shape = c.shape(1, 3)
    axis = [] if len(shape) == 1 and c.chance() else [c.axis(len(shape))]
    c.emit(c.small(shape, "int32", 0, 1), c.index(axis))


@cases("Where", 30)
def where(c: Case) -> None:
    c.emit(c.small(c.shape(0, 3), c.pick("bool", "bool", "int32", "float32"), 0, 1))


@cases("ListDiff", 18)
def list_diff(c: Case) -> None:
    c.emit(c.small([c.size()], "int32", 0, 4), c.small([c.size()], "int32", 0, 4))


@cases("UpperBound LowerBound", 18)
def sorted_search(c: Case) -> None:
    rows, width = c.shape(2, 2)
    ordered = c.known(list(range(rows * width)), shape=[rows, width])
    c.emit(ordered, c.small([rows, c.size()], "int32"), out_type=c.index_type())


@cases("DynamicPartition", 32)
def partition(c: Case) -> None:
    shape, count = c.shape(1, 3), c.between(1, 3)
    ids = c.below(count, shape[: c.pick(0, 1, 1, 1, 2)], "int32")
    c.emit(c.small(shape, "int32"), ids, num_partitions=count)


@cases("DynamicStitch", 40)
@cases("ParallelDynamicStitch", 16)
def stitch(c: Case) -> None:
    shapes, inner = [c.shape(0, c.pick(1, 1, 2)) for _ in range(c.between(1, 3))], c.shape(0, 1)
    order = c.permutation(sum(map(math.prod, shapes)))
    indices = [c.known([order.pop() for _ in range(math.prod(s))], shape=s) for s in shapes]
    c.emit(indices, [c.small(shape + inner, "int32") for shape in shapes])


@cases("DenseToDenseSetOperation DenseToSparseSetOperation SparseToSparseSetOperation", 14)
def set_operation(c: Case) -> None:
    groups, inputs = c.full_shape(1, 2), []
    for kind in c.op.removesuffix("SetOperation").split("To"):
        shape = [*groups, c.between(1, 3)]
        inputs += sparse(c, shape, "int32") if kind == "Sparse" else [c.small(shape, "int32", 0, 3)]
    c.emit(*inputs, set_operation=c.pick("a-b", "b-a", "intersection", "union"))


@cases("SetSize", 10)
def set_size(c: Case) -> None:
    c.emit(*sparse(c, c.full_shape(2, 3), "int32"))
