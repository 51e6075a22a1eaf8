//! Keras layers, with what the object graph knows of their outputs and weights.

use rustc_hash::FxHashMap;

use super::total;
use crate::model::{DeclaredShape, KerasLayer, MetaGraph, Model, Object};

/// Of the trace that gives a layer's output shapes.
const MAX_TRACE_BYTES: usize = 16 << 10;

pub struct LayerView {
    pub layer: KerasLayer,
    /// Empty for the saved model itself.
    pub path: Option<String>,
    /// From the layer's first trace; none if it was not traced.
    pub output_shapes: Vec<DeclaredShape>,
    /// With those of the layers inside it.
    pub parameters: u64,
}

pub fn layers(model: &Model, meta: &MetaGraph) -> Vec<LayerView> {
    let mut counted = FxHashMap::default();
    let layers = model.keras_layers(meta).into_iter().filter(|layer| layer.identifier != "_tf_keras_metric");
    let views = layers.map(|layer| {
        let object = meta.object_graph().object(layer.object);
        let weights = object.and_then(|object| object.child("variables"));
        LayerView {
            layer,
            path: object.and_then(Object::path),
            output_shapes: object.and_then(output_shapes).unwrap_or_default(),
            parameters: weights.map_or(0, |list| *counted.entry(list.id).or_insert_with(|| elements(list))),
        }
    });
    views.collect()
}

fn elements(list: Object) -> u64 {
    total(list.children().filter_map(|(_, child)| child.variable()?.shape.element_count()))
}

fn output_shapes(layer: Object) -> Option<Vec<DeclaredShape>> {
    let trace = layer.child("__call__")?.function()?.traces().next()?;
    let output = (trace.stored_bytes() <= MAX_TRACE_BYTES).then(|| trace.output())?;
    Some(output.tensors().into_iter().map(|spec| spec.shape.clone()).collect())
}
