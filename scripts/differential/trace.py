"""Builds a case with TensorFlow's Python API, for the graphs that only it writes well."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf
from tensorflow.python.framework import op_def_registry

from .case import Case

# Hints for Python and for optimisers. No kernel reads them.
HINTS = {
    "_output_shapes",
    "_input_shapes",
    "_handle_data",
    "_class",
    "_construction_context",
    "_collective_manager_ids",
    "_read_only_resource_inputs",
    "_num_original_outputs",
    "_stateful_parallelism",
    "config_proto",
}


def trace(case: Case, build: Callable[..., Any], functional: bool = True) -> None:
    """Calls `build` on the case's feeds, which must be its only nodes, and fetches the results.

    Without `functional`, conditions and loops are written with Switch and Merge.
    """
    v1 = tf.compat.v1
    (v1.enable_control_flow_v2 if functional else v1.disable_control_flow_v2)()
    with tf.Graph().as_default() as graph:
        feeds = [v1.placeholder(feed.tensor.dtype, name=feed.tensor.node) for feed in case.feeds]
        for result in tf.nest.flatten(build(*feeds)):
            case.fetches.append(tf.identity(result, name="out").name)
    case.proto = graph.as_graph_def()
    case.proto.ClearField("debug_info")

    # Python numbers functions from a counter that depends on all that it has traced before.
    functions = sorted(case.proto.library.function, key=_serial_number)
    names = {function.signature.name: f"f{i}" for i, function in enumerate(functions)}
    for function in functions:
        function.signature.name = names[function.signature.name]
        function.ClearField("arg_attr")
        for key in HINTS & set(function.attr):
            del function.attr[key]
    case.proto.library.function.sort(key=lambda function: function.signature.name)
    for nodes in (case.proto.node, *(function.node_def for function in functions)):
        for node in nodes:
            _tidy(node, names)


def _serial_number(function: Any) -> int:
    return int(function.signature.name.rpartition("_")[2])


def _tidy(node: Any, names: dict[str, str]) -> None:
    node.ClearField("experimental_debug_info")
    node.ClearField("experimental_type")
    definition = op_def_registry.get(node.op)
    defaults = {a.name: a.default_value for a in definition.attr if a.HasField("default_value")}
    for key, value in list(node.attr.items()):
        for function in [value.func] if value.HasField("func") else value.list.func:
            function.name = names[function.name]
        if key in HINTS or value == defaults.get(key):
            del node.attr[key]
