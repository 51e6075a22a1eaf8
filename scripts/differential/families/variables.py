"""Resource and reference variables, each initialised and used within one graph."""

import math

import numpy as np

from ..case import Case, Family, Shape
from ..graph import Tensor

cases = Family()


def _initial(c: Case, shape: Shape) -> Tensor:
    return c.const(np.arange(math.prod(shape)).reshape(shape) % 4, "float32")


def _resource(c: Case, shape: Shape, declared: bool = True) -> tuple[Tensor, list[str]]:
    """A variable's handle, and what to wait for before using it."""
    handle = c.one("VarHandleOp", dtype="float32", shape=shape if declared else None, shared_name="v")
    return handle, c.effect("AssignVariableOp", handle, _initial(c, shape))


def _reference(c: Case, shape: Shape) -> Tensor:
    return c.one("Assign", c.one("VariableV2", dtype="float32", shape=shape), _initial(c, shape))


def _update(c: Case, shape: Shape, *inputs: Tensor, **attrs: bool) -> None:
    """Applies the op to a variable of the kind that it takes, and fetches the new value."""
    if c.op.startswith("Resource") or c.op.endswith("VariableOp"):
        handle, ready = _resource(c, shape, declared=c.op != "AssignVariableOp" or c.chance())
        done = c.effect(c.op, handle, *inputs, name="out", after=ready, **attrs)
        c.fetch(c.one("ReadVariableOp", handle, dtype="float32", after=done))
    else:
        c.emit(_reference(c, shape), *inputs, **attrs)


@cases("ReadVariableOp VariableShape VarIsInitializedOp", 6)
def read(c: Case) -> None:
    handle, ready = _resource(c, c.shape(0, 3), declared=c.chance(0.7))
    c.emit(handle, after=ready, **({"dtype": "float32"} if c.op == "ReadVariableOp" else {}))


@cases("IsVariableInitialized", 3)
def is_initialized(c: Case) -> None:
    c.emit(_reference(c, c.shape(0, 2)))


@cases("AssignVariableOp Assign", 24)
def assign(c: Case) -> None:
    shape = c.shape(0, 3)
    _update(c, shape, c.small(shape), validate_shape=c.chance(0.6))


@cases("AssignAddVariableOp AssignSubVariableOp AssignAdd AssignSub", 10)
def accumulate(c: Case) -> None:
    shape = c.shape(0, 3)
    _update(c, shape, c.small(shape))


@cases("ResourceGather", 56)
def gather(c: Case) -> None:
    shape = c.shape(1, 3)
    batch = c.between(0, len(shape) - 1) if c.chance(0.4) else 0
    handle, ready = _resource(c, shape)
    indices = c.below(shape[batch], shape[:batch] + c.shape(0, 2))
    c.emit(handle, indices, dtype="float32", batch_dims=batch, after=ready)


@cases("ResourceGatherNd", 18)
def gather_nd(c: Case) -> None:
    shape = c.full_shape(1, 3)
    handle, ready = _resource(c, shape)
    indices = c.coordinates(shape[: c.between(1, len(shape))], c.shape(0, 2))
    c.emit(handle, indices, dtype="float32", after=ready)


@cases("ResourceScatterUpdate ResourceScatterAdd ScatterUpdate ScatterAdd", 16)
@cases(
    """ResourceScatterSub ResourceScatterMul ResourceScatterDiv ResourceScatterMin
    ResourceScatterMax ScatterSub ScatterMul ScatterDiv ScatterMin ScatterMax""",
    5,
)
def scatter(c: Case) -> None:
    # Given too few updates, the resource kernels read past their end.
    c.deterministic = not c.wants_fault
    shape, outer = c.full_shape(1, 3), c.shape(0, 2)
    _update(c, shape, c.below(shape[0], outer), c.data([] if c.chance(0.2) else outer + shape[1:]))


@cases(
    """ResourceScatterNdUpdate ResourceScatterNdAdd ResourceScatterNdSub ScatterNdUpdate
    ScatterNdAdd ScatterNdSub""",
    8,
)
def scatter_nd(c: Case) -> None:
    c.allows_stray_scalars = False
    shape, outer = c.full_shape(1, 3), c.shape(1, 2)
    depth = c.between(1, len(shape))
    _update(c, shape, c.coordinates(shape[:depth], outer), c.data(outer + shape[depth:]))


@cases("ResourceStridedSliceAssign StridedSliceAssign", 14)
def assign_slice(c: Case) -> None:
    shape = c.full_shape(1, 3)
    end = c.between(1, shape[0])
    value = [end, *shape[1:]]
    spec = [c.known([bound]) for bound in (0, end, 1)]
    _update(c, shape, *spec, c.data(c.broadcastable(value) if c.chance(0.3) else value))
