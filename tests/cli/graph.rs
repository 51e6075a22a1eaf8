//! Small models written as `saved_model.pbtxt`, for what no fixture shows.

use crate::common::Folder;

#[derive(Clone)]
pub struct Graph {
    tags: String,
    nodes: String,
    functions: String,
    signature: String,
    entries: String,
    rest: String,
}

pub const FLOAT: &str = "attr { key: 'T' value { type: DT_FLOAT } }";

pub fn shape(dims: &[i64]) -> String {
    dims.iter().map(|size| format!("dim {{ size: {size} }} ")).collect()
}

pub fn attr(key: &str, value: &str) -> String {
    format!("attr {{ key: '{key}' value {{ {value} }} }} ")
}

/// The fields of a node, at top level or in a function.
pub fn node(name: &str, op: &str, inputs: &[&str], attrs: &str) -> String {
    format!("name: '{name}' op: '{op}' input: {inputs:?} {attrs}")
}

/// The attributes of a `PartitionedCall` from one float tensor to one.
pub fn calling(function: &str) -> String {
    let floats = "list { type: DT_FLOAT }";
    attr("Tin", floats) + &attr("Tout", floats) + &attr("f", &format!("func {{ name: '{function}' }}"))
}

impl Graph {
    pub fn new() -> Self {
        let [nodes, functions, entries, rest] = Default::default();
        Self { tags: "'serve'".into(), signature: "serving_default".into(), nodes, functions, entries, rest }
    }

    /// A healthy `y = relu(x)` of this shape.
    pub fn relu(dims: &[i64]) -> Self {
        Self::new().input("x", "DT_FLOAT", dims).node("y", "Relu", &["x"], FLOAT).output("y", "DT_FLOAT", dims)
    }

    /// `y = reshape(x, to)`, where `x` has rows of four.
    pub fn reshape(to: &[i64]) -> Self {
        let graph = Self::new().input("x", "DT_FLOAT", &[-1, 4]).integers("to", to);
        graph.node("y", "Reshape", &["x", "to"], FLOAT).output("y", "DT_FLOAT", &vec![-1; to.len()])
    }

    /// It takes any batch, works only with 8, and declares 8 rows. `node` is where it fails.
    pub fn baked_at(node: &str) -> Self {
        let graph = Self::new().input("x", "DT_FLOAT", &[-1, 4]).integers("to", &[8, 4]);
        graph.node(node, "Reshape", &["x", "to"], FLOAT).entry("outputs", "y", node, "DT_FLOAT", &[8, 4])
    }

    pub fn named(self, signature: &str) -> Self {
        Self { signature: signature.into(), ..self }
    }

    pub fn tagged(self, tag: &str) -> Self {
        Self { tags: format!("'{tag}'"), ..self }
    }

    pub fn node(mut self, name: &str, op: &str, inputs: &[&str], attrs: &str) -> Self {
        self.nodes += &format!("node {{ {} }}\n", node(name, op, inputs, attrs));
        self
    }

    pub fn constant(self, name: &str, dtype: &str, dims: &[i64], values: &str) -> Self {
        let tensor = format!("tensor {{ dtype: {dtype} tensor_shape {{ {} }} {values} }}", shape(dims));
        self.node(name, "Const", &[], &(attr("dtype", &format!("type: {dtype}")) + &attr("value", &tensor)))
    }

    pub fn integers(self, name: &str, values: &[i64]) -> Self {
        self.constant(name, "DT_INT32", &[values.len() as i64], &format!("int_val: {values:?}"))
    }

    pub fn placeholder(self, name: &str, dtype: &str) -> Self {
        self.node(name, "Placeholder", &[], &attr("dtype", &format!("type: {dtype}")))
    }

    /// A placeholder, under its own name in the signature.
    pub fn input(self, name: &str, dtype: &str, dims: &[i64]) -> Self {
        self.placeholder(name, dtype).entry("inputs", name, name, dtype, dims)
    }

    pub fn output(self, name: &str, dtype: &str, dims: &[i64]) -> Self {
        self.entry("outputs", name, name, dtype, dims)
    }

    pub fn entry(mut self, role: &str, key: &str, node: &str, dtype: &str, dims: &[i64]) -> Self {
        let info = format!("name: '{node}:0' dtype: {dtype} tensor_shape {{ {} }}", shape(dims));
        self.entries += &format!("{role} {{ key: '{key}' value {{ {info} }} }}\n");
        self
    }

    /// A function from the float `a` to the float `result`.
    pub fn function(mut self, name: &str, nodes: &[String], result: &str) -> Self {
        let nodes: String = nodes.iter().map(|node| format!("node_def {{ {node} }}\n")).collect();
        let arguments = "input_arg { name: 'a' type: DT_FLOAT } output_arg { name: 'r' type: DT_FLOAT }";
        self.functions += &format!(
            "function {{ signature {{ name: '{name}' {arguments} }} {nodes} ret {{ key: 'r' value: '{result}' }} }}\n"
        );
        self
    }

    /// Further fields of the meta graph.
    pub fn with(mut self, fields: &str) -> Self {
        self.rest += fields;
        self
    }

    pub fn write(&self, folder: &Folder, export: &str) {
        let Self { tags, nodes, functions, signature, entries, rest } = self;
        let text = format!(
            "meta_graphs {{ meta_info_def {{ tags: {tags} }}
               graph_def {{ {nodes} library {{ {functions} }} }}
               signature_def {{ key: '{signature}' value {{ method_name: 'tensorflow/serving/predict' {entries} }} }}
               {rest} }}"
        );
        folder.write(&format!("{export}/saved_model.pbtxt"), text);
    }

    /// A new folder that is this export.
    pub fn export(&self) -> Folder {
        let folder = Folder::new();
        self.write(&folder, ".");
        folder
    }

    pub fn verdicts(&self) -> Vec<String> {
        self.export().smlint(["check"]).verdicts()
    }
}
