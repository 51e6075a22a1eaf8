"""Reductions over axes."""

from ..case import Case, Family

cases = Family()


@cases("Sum Mean Prod Max", 44)
@cases("Min All Any", 24)
@cases("EuclideanNorm", 10)
def reduction(c: Case) -> None:
    shape = c.shape(0, c.pick(1, 3, 4))
    axes = c.axes(len(shape))
    if c.fault(0.6):
        axes.append(c.pick(len(shape), -len(shape) - 1, *axes))
    x = c.small(shape, "bool" if c.op in ("All", "Any") else c.number_type())
    scalar = len(axes) == 1 and c.chance()
    c.emit(x, c.index(axes[0] if scalar else axes), keep_dims=c.chance(0.4))


@cases("ArgMax ArgMin", 32)
def arg_extreme(c: Case) -> None:
    shape = c.shape(c.usually(1, 0), 4)
    c.emit(c.small(shape, c.number_type()), c.index(c.axis(len(shape))), output_type=c.index_type())


@cases("L2Loss", 4)
def l2_loss(c: Case) -> None:
    c.emit(c.data(c.shape()))
