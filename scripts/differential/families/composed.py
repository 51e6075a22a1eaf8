"""Random chains of ops, with sizes written as constants or computed as converters do."""

import math
from collections.abc import Callable
from typing import Any

from ..case import Case, Family, Shape
from ..graph import Input, Tensor

cases = Family()

MAX_ELEMENTS = 2000


class Chain:
    """A tensor being built up, and the shape it has if the case's input is left alone."""

    def __init__(self, c: Case) -> None:
        self.c = c
        self.shape = c.shape(2, 4) if c.chance(0.15) else c.full_shape(2, 4)
        self.x = c.small(self.shape)
        # Sizes written as constants are what makes a graph fail on another input.
        self.bakes = c.pick(0, 0.3, 0.7)

    def apply(self, shape: Shape, op: str, *inputs: Input, **attrs: Any) -> None:
        self.x, self.shape = self.c.one(op, *inputs, **attrs), shape

    def any_axis(self) -> int:
        return self.c.between(0, len(self.shape) - 1)

    def resized(self, axis: int, *sizes: int) -> Shape:
        return [*self.shape[:axis], *sizes, *self.shape[axis + 1 :]]

    def size(self, axis: int) -> Tensor:
        """The size of an axis as an int32 scalar."""
        c = self.c
        if c.chance(self.bakes):
            return c.const(self.shape[axis])
        wide = c.chance(0.3)
        shape = c.one("Shape", self.x, out_type="int64" if wide else "int32")
        style = c.pick("slice", "slice", "gather", "unpack", "squeeze")
        if style == "slice":
            bounds = [c.const([bound]) for bound in (axis, axis + 1, 1)]
            size = c.one("StridedSlice", shape, *bounds, shrink_axis_mask=1)
        elif style == "gather":
            size = c.one("GatherV2", shape, c.const(axis), c.const(0))
        elif style == "unpack":
            size = c.add("Unpack", shape, num=len(self.shape))[axis]
        else:
            size = c.one("Squeeze", c.one("Slice", shape, c.const([axis]), c.const([1])))
        return c.one("Cast", size, DstT="int32") if wide else size

    def sizes(self) -> list[Tensor]:
        return [self.size(axis) for axis in range(len(self.shape))]

    def vector(self, sizes: list[Tensor]) -> Tensor:
        c = self.c
        if len(sizes) < 2 or c.chance(0.7):
            return c.one("Pack", sizes)
        return c.one("ConcatV2", [c.one("ExpandDims", s, c.const(0)) for s in sizes], c.const(0))

    def ones(self, sizes: list[Tensor]) -> Tensor:
        return self.c.one("Fill", self.vector(sizes), self.c.const(1, "float32"))

    def weights(self, shape: Shape) -> Tensor:
        return self.c.one("Fill", self.c.const(shape), self.c.const(1, "float32"))


def activate(c: Case, t: Chain) -> None:
    t.apply(t.shape, c.pick("Relu", "Neg", "Abs", "Identity", "Floor", "ZerosLike"), t.x)


def combine(c: Case, t: Chain) -> None:
    other = t.ones(t.sizes()) if c.chance() else t.weights(c.broadcastable(t.shape) or [1])
    t.apply(t.shape, c.pick("AddV2", "Mul", "Sub", "Maximum"), t.x, other)


def choose(c: Case, t: Chain) -> None:
    mask = c.one("Greater", t.x, c.const(1, "float32"))
    t.apply(t.shape, c.pick("Select", "SelectV2"), mask, t.x, t.ones(t.sizes()))


def transpose(c: Case, t: Chain) -> None:
    order = c.permutation(len(t.shape))
    t.apply([t.shape[axis] for axis in order], "Transpose", t.x, c.const(order))


def expand(c: Case, t: Chain) -> None:
    at = c.between(0, len(t.shape))
    axis = c.const(c.signed(at, len(t.shape) + 1))
    t.apply([*t.shape[:at], 1, *t.shape[at:]], "ExpandDims", t.x, axis)


def squeeze(c: Case, t: Chain) -> None:
    if kept := [size for size in t.shape if size != 1]:
        axes = [axis for axis, size in enumerate(t.shape) if size == 1]
        t.apply(kept, "Squeeze", t.x, squeeze_dims=c.pick(axes, []))


def reduce(c: Case, t: Chain) -> None:
    at, keep = t.any_axis(), len(t.shape) == 1 or c.chance()
    t.apply(t.resized(at, *[1] * keep), c.pick("Sum", "Max"), t.x, c.const(at), keep_dims=keep)


def flatten(c: Case, t: Chain) -> None:
    rest = math.prod(t.shape[1:])
    first = c.chance()
    target = [t.size(0), c.const(-1)] if first else [c.const(-1), c.const(rest)]
    t.apply([t.shape[0], rest], "Reshape", t.x, t.vector(target))


def merge_axes(c: Case, t: Chain) -> None:
    if len(t.shape) > 1:
        first, second, *rest = t.sizes()
        target = t.vector([c.one("Mul", first, second), *rest])
        t.apply([t.shape[0] * t.shape[1], *t.shape[2:]], "Reshape", t.x, target)


def split_heads(c: Case, t: Chain) -> None:
    if t.shape[-1] % 2 == 0:
        *outer, last = t.sizes()
        target = t.vector([*outer, c.const(2), c.one("FloorDiv", last, c.const(2))])
        t.apply([*t.shape[:-1], 2, t.shape[-1] // 2], "Reshape", t.x, target)


def reshape_copying_zeros(c: Case, t: Chain) -> None:
    """ONNX's Reshape, in which a 0 copies the input's size, as onnx-tf writes it."""
    target = c.const([c.pick(0, size) for size in t.shape[:-1]] + [-1], "int64")
    places = c.one("Where", c.one("Equal", target, c.const(0, "int64")))
    zeros = c.one("Squeeze", places, squeeze_dims=[-1])
    copied = c.one("GatherV2", c.one("Shape", t.x, out_type="int64"), zeros, c.const(0))
    length = c.one("Shape", target, out_type="int64")
    spread = c.one("SparseToDense", places, length, copied, c.const(0, "int64"))
    t.apply(t.shape, "Reshape", t.x, c.one("AddV2", target, spread))


def expand_to(c: Case, t: Chain) -> None:
    """PyTorch's expand, in which a -1 becomes a 1 and broadcasts."""
    target = t.vector([c.const(2), *(c.pick(size, c.const(-1)) for size in t.sizes())])
    target = c.one("SelectV2", c.one("Equal", target, c.const(-1)), c.const(1), target)
    t.apply([2, *t.shape], "Mul", t.x, c.one("Fill", target, c.const(1, "float32")))


def broadcast(c: Case, t: Chain) -> None:
    target = c.one("ConcatV2", [c.const([2]), c.one("Shape", t.x)], c.const(0))
    t.apply([2, *t.shape], "BroadcastTo", t.x, target)


def dense(c: Case, t: Chain) -> None:
    if len(t.shape) > 1:
        units, op = c.between(1, 4), "MatMul" if len(t.shape) == 2 else "BatchMatMulV2"
        t.apply([*t.shape[:-1], units], op, t.x, t.weights([t.shape[-1], units]))
        t.apply(t.shape, "BiasAdd", t.x, t.weights([units]))


def tensordot(c: Case, t: Chain) -> None:
    """A Keras Dense layer on an input of any rank."""
    if len(t.shape) > 1:
        free = c.const(list(range(len(t.shape) - 1)))
        outer = c.one("GatherV2", c.one("Shape", t.x), free, c.const(0))
        flat = t.vector([c.one("Prod", outer, c.const([0])), t.size(len(t.shape) - 1)])
        product = c.one("MatMul", c.one("Reshape", t.x, flat), t.weights([t.shape[-1], 3]))
        target = c.one("ConcatV2", [outer, c.const([3])], c.const(0))
        t.apply([*t.shape[:-1], 3], "Reshape", product, target)


def attend(c: Case, t: Chain) -> None:
    if len(t.shape) > 1:
        t.apply([*t.shape[:-1], t.shape[-2]], "BatchMatMulV2", t.x, t.x, adj_y=True)


def concat(c: Case, t: Chain) -> None:
    at, sizes = t.any_axis(), t.sizes()
    sizes[at] = c.const(1)
    t.apply(t.resized(at, t.shape[at] + 1), "ConcatV2", [t.x, t.ones(sizes)], c.const(at))


def halve(c: Case, t: Chain) -> None:
    at = t.any_axis()
    if t.shape[at] % 2 == 0:
        t.apply(t.resized(at, t.shape[at] // 2), "Split", c.const(at), t.x, num_split=2)


def restack(c: Case, t: Chain) -> None:
    if 0 < t.shape[0] < 6:
        rows = c.add("Unpack", t.x, num=t.shape[0])
        t.apply([*t.shape[1:], t.shape[0]], "Pack", rows, axis=-1)


def tile(c: Case, t: Chain) -> None:
    multiples = t.vector([t.size(0), *(c.const(1) for _ in t.shape)])
    t.apply([t.shape[0], *t.shape], "Tile", c.one("ExpandDims", t.x, c.const(0)), multiples)


def pad_to_multiple(c: Case, t: Chain) -> None:
    at, zero = t.any_axis(), c.const(0)
    amounts = [zero] * 2 * len(t.shape)
    amounts[2 * at + 1] = c.one("FloorMod", c.one("Neg", t.size(at)), c.const(4))
    paddings = c.one("Reshape", c.one("Pack", amounts), c.const([-1, 2]))
    t.apply(t.resized(at, t.shape[at] + -t.shape[at] % 4), "Pad", t.x, paddings)


def truncate(c: Case, t: Chain) -> None:
    limit, stride = c.between(1, 4), c.pick(1, 1, 2)
    end = c.one("Pack", [c.one("Minimum", t.size(0), c.const(limit))])
    rows = len(range(0, min(t.shape[0], limit), stride))
    t.apply(t.resized(0, rows), "StridedSlice", t.x, c.const([0]), end, c.const([stride]))


def add_positions(c: Case, t: Chain) -> None:
    last = len(t.shape) - 1
    positions = c.one("Range", c.const(0), t.size(last), c.const(1))
    table = t.weights([t.shape[last] + c.between(0, 1)])
    t.apply(t.shape, "AddV2", t.x, c.one("GatherV2", table, positions, c.const(0)))


def scale_through_float(c: Case, t: Chain) -> None:
    factor, rounding = c.pick(0.5, 1.5, 2), c.pick("Floor", "Ceil")
    scaled = c.one("Mul", c.one("Cast", t.size(0), DstT="float32"), c.const(factor, "float32"))
    count = c.one("Cast", c.one(rounding, scaled), DstT="int32")
    rows = (math.floor if rounding == "Floor" else math.ceil)(t.shape[0] * factor)
    picks = c.one("Fill", c.one("Pack", [count]), c.const(0))
    t.apply(t.resized(0, rows), "GatherV2", t.x, picks, c.const(0))


def convolve(c: Case, t: Chain) -> None:
    if len(t.shape) == 4 and 0 not in t.shape:
        batch, height, width, depth = t.shape
        attrs = {"strides": [1, 2, 2, 1], "padding": "SAME"}
        shape = [batch, (height + 1) // 2, (width + 1) // 2]
        if c.chance():
            t.apply([*shape, 2], "Conv2D", t.x, t.weights([3, 3, depth, 2]), **attrs)
        else:
            t.apply([*shape, depth], "MaxPool", t.x, ksize=[1, 2, 2, 1], **attrs)


def upsample(c: Case, t: Chain) -> None:
    if len(t.shape) == 4 and 0 not in t.shape:
        space = c.one("Cast", t.vector([t.size(1), t.size(2)]), DstT="float32")
        target = c.one("Cast", c.one("Mul", space, c.const([2, 1.5], "float32")), DstT="int32")
        shape = [t.shape[0], t.shape[1] * 2, t.shape[2] * 3 // 2, t.shape[3]]
        t.apply(shape, "ResizeNearestNeighbor", t.x, target)


def top_k(c: Case, t: Chain) -> None:
    k = min(2, t.shape[-1])
    t.apply([*t.shape[:-1], k], "TopKV2", t.x, c.const(k))


STEPS: list[Callable[[Case, Chain], None]] = [
    *(activate, combine, choose, transpose, expand, squeeze, reduce, flatten, merge_axes),
    *(split_heads, reshape_copying_zeros, expand_to, broadcast, dense, tensordot, attend, concat),
    *(halve, restack, tile, pad_to_multiple, truncate, add_positions, scale_through_float),
    *(convolve, upsample, top_k),
]


@cases("Chain", 700)
def chain(c: Case) -> None:
    t, wanted, taken = Chain(c), c.between(3, c.pick(4, 7, 12)), 0
    while taken < wanted and math.prod(t.shape) < MAX_ELEMENTS:
        before = t.x
        (c.pick(*STEPS) if len(t.shape) < 5 else c.pick(flatten, merge_axes))(c, t)
        taken += t.x != before
    c.fetch(t.x, c.one("Shape", t.x))
    _prune(c)


def _prune(c: Case) -> None:
    """Removes the sizes that were computed and then not used."""
    needed = {name.partition(":")[0] for name in c.fetches}
    for at, node in reversed(list(enumerate(c.proto.node))):
        if node.name in needed:
            needed |= {edge.partition(":")[0] for edge in node.input}
        else:
            del c.proto.node[at]
