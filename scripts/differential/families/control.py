"""Conditions, loops and calls, both as functions and as Switch and Merge."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

from ..case import Case, Family
from ..trace import trace

cases = Family()

Step = Callable[[Any], Any]
SWITCH_AND_MERGE = ("Switch", "Merge", "Enter", "Exit", "NextIteration", "LoopCond")


def _matrix(c: Case) -> tuple[int, int]:
    rows, width = c.size(), c.between(1, 4)
    c.data([rows, width])
    return rows, width


def _step(c: Case, rows: int, width: int) -> Step:
    """A computation on a matrix, which at times has a size built in that is not the matrix's."""
    rows += c.fault(0.3)
    return c.pick(
        lambda x: x + 1,
        lambda x: x + tf.ones([rows, width]),
        lambda x: tf.reshape(x, [rows, width]),
        lambda x: tf.reshape(x, [-1, 2]),
        lambda x: tf.matmul(x, tf.ones([width, 2])),
        lambda x: tf.concat([x, tf.zeros([rows, 1])], 1),
        lambda x: tf.concat([x, x], 0),
        lambda x: tf.reduce_sum(x, 0),
        lambda x: x[1:],
        lambda x: x[rows - 1],
    )


def _stateful(c: Case, step: Step) -> Step:
    """Adds a side effect where the op under test is the stateful one of its pair."""
    if c.op not in ("If", "Case", "While", "StatefulPartitionedCall"):
        return step

    def guarded(x: Any) -> Any:
        with tf.control_dependencies([tf.raw_ops.Assert(condition=True, data=[0])]):
            return tf.identity(step(x))

    return guarded


def _trace(c: Case, build: Callable[..., Any]) -> None:
    trace(c, build, functional=c.op not in SWITCH_AND_MERGE)


def _loop(count: Any, step: Step, start: Any) -> Any:
    return tf.while_loop(
        lambda i, _: i < count,
        lambda i, x: (i + 1, step(x)),
        (0, start),
        shape_invariants=(tf.TensorShape([]), tf.TensorShape(None)),
    )


@cases("If StatelessIf Switch", 30)
def condition(c: Case) -> None:
    rows, width = _matrix(c)
    yes, no = _stateful(c, _step(c, rows, width)), _step(c, rows, width)
    limit = c.between(1, 3)
    if c.chance():
        c.small([], "bool")
        _trace(c, lambda x, flag: tf.cond(flag, lambda: yes(x), lambda: no(x)))
    else:
        _trace(c, lambda x: tf.cond(tf.shape(x)[0] > limit, lambda: yes(x), lambda: no(x)))


@cases("Switch", 10)
def bare_switch(c: Case) -> None:
    no, yes = c.add("Switch", c.small(c.shape(0, 2)), c.small([], "bool"))
    c.fetch(*c.add("Merge", [no, c.one("ExpandDims", yes, c.const(0))]))


@cases("Case StatelessCase", 16)
def branches(c: Case) -> None:
    rows, width = _matrix(c)
    steps = [_stateful(c, _step(c, rows, width)) for _ in range(c.between(2, 3))]
    c.known(c.between(-1, 3))

    def build(x: Any, index: Any) -> Any:
        return tf.switch_case(index, [lambda step=step: step(x) for step in steps])

    _trace(c, build)


@cases("While StatelessWhile Enter", 28)
def counted_loop(c: Case) -> None:
    rows, width = _matrix(c)
    step = _stateful(c, _step(c, rows, width))
    c.known(c.between(0, 3))
    _trace(c, lambda x, count: _loop(count, step, x))


@cases("StatelessWhile LoopCond", 10)
def loop_until_size(c: Case) -> None:
    c.data([c.between(1, 4), c.size()])
    c.wants_fault = False
    limit = c.pick(3, 10, 70)

    def grow(x: Any) -> list[Any]:
        return [tf.concat([x, x[:1]], 0)]

    _trace(c, lambda x: tf.while_loop(lambda x: tf.shape(x)[0] < limit, grow, [x]))


@cases("StatelessWhile NextIteration", 24)
def recurrence(c: Case) -> None:
    """A recurrent layer, whose initial state may have the batch size built in."""
    steps, batch, width, units = c.full_shape(4, 4)
    c.data([steps, batch, width])
    baked = c.pick(batch + 1, 1) if c.fault(0.6) else c.pick(None, batch)
    joined = c.chance()

    def cell(state: Any, x: Any) -> Any:
        if joined:
            return tf.matmul(tf.concat([x, state], 1), tf.zeros([width + units, units]))
        return state + tf.matmul(x, tf.zeros([width, units]))

    def build(x: Any) -> Any:
        count = tf.shape(x)[0]
        inputs = tf.TensorArray("float32", count).unstack(x)

        def body(i: Any, state: Any, outputs: Any) -> Any:
            state = cell(state, inputs.read(i))
            return i + 1, state, outputs.write(i, state)

        # Hiding the state's shape from Python leaves it to the kernels to object.
        state = tf.zeros([baked or tf.shape(x)[1], units])
        state = tf.compat.v1.placeholder_with_default(state, None)
        start = 0, state, tf.TensorArray("float32", count)
        _, state, outputs = tf.while_loop(lambda i, *_: i < count, body, start)
        return state, outputs.stack()

    _trace(c, build)


@cases("StatelessWhile Exit", 20)
def over_rows(c: Case) -> None:
    rows, width = c.full_shape(2, 2)
    c.data([c.size(), rows, width])
    step = _step(c, rows, width)
    _trace(
        c,
        c.pick(
            lambda x: tf.map_fn(step, x),
            lambda x: tf.map_fn(step, x),
            lambda x: tf.scan(tf.add, x),
            lambda x: tf.foldl(tf.add, x),
        ),
    )


@cases("PartitionedCall StatefulPartitionedCall", 16)
def call(c: Case) -> None:
    rows, width = _matrix(c)
    inner = tf.function(_stateful(c, _step(c, rows, width)), autograph=False)
    outer = tf.function(lambda x: (inner(x), tf.shape(x)), autograph=False)
    _trace(c, c.pick(inner, outer))


@cases("StatelessIf StatelessWhile Merge", 14)
def nested(c: Case) -> None:
    rows, width = _matrix(c)
    first, second = _step(c, rows, width), _step(c, rows, width)
    c.known(c.between(0, 2))

    def condition_in_loop(x: Any, count: Any) -> Any:
        return _loop(count, lambda y: tf.cond(tf.size(y) > 4, lambda: first(y), lambda: y), x)

    def loop_in_condition(x: Any, count: Any) -> Any:
        return tf.cond(count > 0, lambda: _loop(count, first, x)[1], lambda: second(x))

    def loop_in_loop(x: Any, count: Any) -> Any:
        return _loop(count, lambda y: _loop(2, first, y)[1], x)

    in_loop = c.pick(condition_in_loop, loop_in_loop)
    _trace(c, loop_in_condition if c.op == "StatelessIf" or c.chance(0.2) else in_loop)


@cases("Assert", 40)
def assertion(c: Case) -> None:
    rows, width = _matrix(c)
    c.data([c.usually(rows, rows + 1), width])
    limit = c.between(1, 4)
    check: Callable[[Any, Any], Any] = c.pick(
        lambda x, y: tf.debugging.assert_equal(tf.shape(x), tf.shape(y)),
        lambda x, y: tf.debugging.assert_equal(tf.shape(x)[0], tf.shape(y)[0]),
        lambda x, y: tf.debugging.assert_less_equal(tf.shape(x)[0], limit),
        lambda x, y: tf.debugging.assert_positive(tf.size(y)),
        lambda x, y: tf.debugging.assert_rank(x, 2),
        lambda x, y: tf.Assert(tf.equal(tf.shape(x)[0] % 2, 0), [tf.shape(x)]),
    )

    def build(x: Any, y: Any) -> Any:
        with tf.control_dependencies([check(x, y)]):
            return tf.identity(x)

    trace(c, build, functional=c.chance(0.6))


@cases("Assert", 8)
def bare_assertion(c: Case) -> None:
    flag = c.known(c.chance(0.7), "bool")
    c.fetch(c.one("Identity", flag, after=c.effect("Assert", flag, [flag])))
