//! The text of `saved_model_cli show`, for scripts that parse it. Its fixed phrases are that tool's interface.

use std::collections::BTreeSet;

use rustc_hash::FxHashSet;

use super::python::{self, joined, quoted};
use crate::inspect::TraceBudget;
use crate::model::{Attr, MetaGraph, Model, SavedFunction, Signature, Structure, TensorInfo};
use crate::text::escape;

pub fn tag_sets(model: &Model) -> String {
    let mut sets: Vec<Vec<_>> =
        model.meta_graphs.iter().map(|meta| meta.tags.iter().map(|tag| &**tag).collect()).collect();
    sets.sort();
    let mut out = String::from("The given SavedModel contains the following tag-sets:\n");
    for mut tags in sets {
        tags.sort_unstable();
        out += &format!("{}\n", quoted(&tags.join(", ")));
    }
    out
}

pub fn signature_keys(meta: &MetaGraph) -> String {
    let keys = meta.signatures.iter().map(|signature| format!("SignatureDef key: \"{}\"\n", escape(&signature.name)));
    "The given SavedModel MetaGraphDef contains SignatureDefs with the following keys:\n".to_owned()
        + &keys.collect::<String>()
}

pub fn signature(signature: &Signature, indent: &str) -> String {
    let mut out = String::new();
    for (role, tensors) in [("input", &signature.inputs), ("output", &signature.outputs)] {
        out += &format!("{indent}The given SavedModel SignatureDef contains the following {role}(s):\n");
        for info in tensors {
            out += &format!("{indent}  {role}s['{}'] tensor_info:\n", escape(&info.key));
            out += &tensor_info(info, indent);
        }
    }
    out + &format!("{indent}Method name is: {}\n", escape(&signature.method_name))
}

fn tensor_info(info: &TensorInfo, indent: &str) -> String {
    let shape = info.shape.dims().map_or("unknown_rank".into(), |_| info.shape.to_string());
    let name = escape(info.tensor_name().unwrap_or_default());
    format!(
        "{indent}      dtype: {}\n{indent}      shape: {shape}\n{indent}      name: {name}\n",
        info.dtype.enum_name()
    )
}

/// That tool follows plain calls only, so it misses the ops in the bodies of `If` and `While`.
pub fn ops(meta: &MetaGraph) -> String {
    let program = &meta.program;
    let (mut used, mut seen, mut pending) = (BTreeSet::new(), FxHashSet::default(), vec![program.top()]);
    while let Some(graph) = pending.pop() {
        let calls = graph.nodes_where(|op| matches!(&*op.name, "PartitionedCall" | "StatefulPartitionedCall"));
        let callees = calls.filter_map(|call| call.attr("f").and_then(Attr::function));
        for name in graph.op_types.iter().map(|op| &*op.name).chain(callees).filter(|name| seen.insert(*name)) {
            match program.function(name) {
                Some(function) => pending.push(function),
                None => drop(used.insert(name)),
            }
        }
    }
    let ops = if used.is_empty() { "set()".into() } else { format!("{{{}}}", joined(used, quoted)) };
    format!(
        "The MetaGraph with tag set [{}] contains the following ops: {ops}\n",
        joined(&meta.tags, |tag| quoted(tag))
    )
}

pub fn meta_graph_heading(tags: &[String]) -> String {
    format!("\nMetaGraphDef with tag-set: '{}' contains the following SignatureDefs:\n", escape(&tags.join(", ")))
}

pub fn all(model: &Model) -> String {
    let mut graphs: Vec<_> = model.meta_graphs.iter().collect();
    graphs.sort_by_key(|meta| &meta.tags);
    let mut out = String::new();
    for meta in &graphs {
        out += &meta_graph_heading(&meta.tags);
        for each in &meta.signatures {
            out += &format!("\nsignature_def['{}']:\n{}", escape(&each.name), signature(each, "  "));
        }
        out += &ops(meta);
    }
    if let Some(root) = graphs.iter().find_map(|meta| meta.object_graph().root()) {
        let mut functions: Vec<_> =
            root.children().filter_map(|(name, child)| Some((name, child.function()?))).collect();
        functions.sort_by_key(|&(name, _)| name);
        out += "\nConcrete Functions:";
        let mut budget = TraceBudget::default();
        for (name, function) in functions {
            out += &format!("\n  Function Name: '{}'\n", escape(name));
            out += &if budget.admits(function) { options(function) } else { "    N/A (too large to list)\n".into() };
        }
    }
    out
}

fn options(function: SavedFunction) -> String {
    let mut traces: Vec<_> = function.traces().collect();
    traces.sort_by_key(|trace| trace.name);
    let mut out = String::new();
    for (trace, option) in traces.into_iter().zip(1..) {
        let arguments = trace.arguments();
        if !arguments.positional.is_empty() {
            out += &format!("    Option #{option}\n      Callable with:\n");
        }
        for (value, number) in arguments.positional.iter().zip(1..) {
            out += &format!("        Argument #{number}\n          {}\n", argument(value));
        }
        for ((name, _), number) in arguments.keywords.iter().zip(1..) {
            out += &format!("        Named Argument #{number}\n          {}\n", escape(name));
        }
    }
    out
}

fn argument(value: &Structure) -> String {
    // That tool ends each item with a comma, and takes the last one back with two backspaces.
    let listed = |open, items: Vec<String>, close| {
        format!("{open}{}\x08\x08{close}", items.into_iter().map(|item| item + ", ").collect::<String>())
    };
    let written = match value {
        Structure::Text(text) => return escape(text).into(),
        Structure::Tensor(spec) => {
            let name = if spec.name.is_empty() { "None" } else { &spec.name };
            return format!("{}: {}", escape(name), python::repr(value));
        }
        Structure::List(items) | Structure::Tuple(items) => listed('[', items.iter().map(python::text).collect(), ']'),
        Structure::NamedTuple { fields, .. } => {
            listed('[', fields.iter().map(|(_, value)| python::text(value)).collect(), ']')
        }
        Structure::Dict(entries) => {
            let entries = entries.iter().map(|(key, value)| format!("'{}': {}", escape(key), python::text(value)));
            listed('{', entries.collect(), '}')
        }
        _ => python::text(value),
    };
    format!("DType: {}\n          Value: {written}", escape(python::type_name(value)))
}
