"""Spoils one feed of a valid case. TensorFlow decides whether the result still runs."""

from .case import Case, Feed, Shape, cycle


def spoil(case: Case) -> None:
    if not case.feeds:
        return
    feed = case.pick(*case.feeds)
    if feed.steers and 0 not in feed.shape and case.chance(0.55):
        _change_value(case, feed)
    elif (shape := _nearby_shape(case, feed.shape)) or case.allows_stray_scalars:
        feed.shape = shape


def _change_value(case: Case, feed: Feed) -> None:
    values = feed.array().ravel().tolist()
    at = case.between(0, len(values) - 1)
    old = values[at]
    options = [old + 1, old - 1, old + 4, 0, -1, -2, -old - 3]
    values[at] = case.pick(*(value for value in options if value != old))
    feed.fill = cycle(*values)


def _nearby_shape(case: Case, shape: Shape) -> Shape:
    if not shape:
        return case.pick([1], [1], [2], [2], [0], [1, 1])
    at = case.between(0, len(shape) - 1)
    before, size, behind = shape[:at], shape[at], shape[at + 1 :]
    if case.chance(0.6):
        options = [size + 1, size + 1, size + 2, size * 2, abs(size - 1), 1, 0]
        return [*before, case.pick(*(other for other in options if other != size)), *behind]
    return case.pick(before + behind, before + behind, [1, *shape], [*shape, 1], [2, *shape], [])
