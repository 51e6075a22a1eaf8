"""Reductions over segments of the first axis."""

from ..case import Case, Family
from ..graph import Tensor

cases = Family()


def _sorted_ids(c: Case, count: int) -> Tensor:
    return c.index(sorted(c.between(0, 3) for _ in range(count)))


@cases("SegmentSum", 24)
@cases("SegmentMean SegmentMax SegmentMin SegmentProd", 10)
def ordered(c: Case) -> None:
    shape = c.shape(1, 3)
    c.emit(c.small(shape, c.number_type()), _sorted_ids(c, shape[0]))


@cases("UnsortedSegmentSum", 40)
@cases("UnsortedSegmentMax UnsortedSegmentMin UnsortedSegmentProd", 12)
def unordered(c: Case) -> None:
    shape, count = c.shape(1, 3), c.size()
    ids = c.below(count, shape[: c.pick(0, 1, 1, 1, 2)])
    c.emit(c.small(shape, "int32"), ids, c.index(count))


@cases("SparseSegmentSum SparseSegmentMean SparseSegmentSqrtN", 20)
@cases(
    """SparseSegmentSumWithNumSegments SparseSegmentMeanWithNumSegments
    SparseSegmentSqrtNWithNumSegments""",
    14,
)
def gathered(c: Case) -> None:
    shape, count = c.full_shape(1, 3), c.size()
    inputs = [c.data(shape), c.below(shape[0], [count]), _sorted_ids(c, count)]
    c.emit(*inputs, *([c.known(c.between(3, 5))] if "Num" in c.op else []))
