//! Finds the Keras `Lambda` layers whose saved configuration holds Python bytecode.

use serde::Deserialize;

use super::{MetaGraph, Model};
use crate::format::wire;

const METADATA_FILE: &str = "keras_metadata.pb";
const MAX_METADATA_BYTES: u64 = 256 << 20;

#[derive(Deserialize)]
struct Layer {
    class_name: String,
    config: Config,
}

/// A type is `lambda` for bytecode, and `function` for a name to import.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Config {
    name: String,
    function_type: String,
    output_shape_type: String,
}

impl Model {
    /// The layers' names. Up to 2.4 Keras kept its metadata in the object graph, and later in a file.
    pub fn layers_with_bytecode(&self, meta: &MetaGraph) -> Vec<String> {
        let file = self.export.read(METADATA_FILE, MAX_METADATA_BYTES).unwrap_or_default();
        let in_file = wire::payloads(&file, 1).map(|layer| wire::text(layer, 5));
        let objects = wire::payloads(&meta.object_graph_bytes, 1).filter_map(|object| wire::payload(object, 4));
        let mut names: Vec<_> = (in_file.chain(objects.map(|object| wire::text(object, 3))))
            .filter(|json| json.contains("\"lambda\""))
            .filter_map(|json| serde_json::from_str::<Layer>(json).ok())
            .filter(|layer| layer.class_name == "Lambda")
            .filter(|Layer { config, .. }| config.function_type == "lambda" || config.output_shape_type == "lambda")
            .map(|layer| layer.config.name)
            .collect();
        names.sort_unstable();
        names.dedup();
        names
    }
}
