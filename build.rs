//! Compiles `proto/` without protoc: once as Rust types, once as descriptors for the text reader.

use std::error::Error;
use std::path::PathBuf;
use std::{env, fs};

use prost::Message;
use prost_types::DescriptorProto;
use prost_types::field_descriptor_proto::Type;

/// Message fields that the Rust types keep as bytes, to be decoded only if somebody asks.
const LAZY_FIELDS: &[&str] = &[
    "MetaGraphDef.graph_def",
    "MetaGraphDef.object_graph_def",
    "MetaGraphDef.MetaInfoDef.stripped_op_list",
    "OpDef.AttrDef.allowed_values",
    "OpDef.AttrDef.default_value",
    "SavedConcreteFunction.canonicalized_input_signature",
    "SavedConcreteFunction.output_signature",
    "SignatureDef.DefaultsEntry.value",
    "StructuredValue.numpy_value",
    "StructuredValue.tensor_value",
];

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=proto");
    let mut files = Vec::new();
    for entry in fs::read_dir("proto")? {
        files.push(entry?.path());
    }
    files.retain(|path| path.extension().is_some_and(|ending| ending == "proto"));
    files.sort();

    let mut descriptors = protox::compile(files, ["proto"])?;
    for file in &mut descriptors.file {
        file.source_code_info = None;
    }
    let out = PathBuf::from(env::var("OUT_DIR")?);
    fs::write(out.join("descriptors.pb"), descriptors.encode_to_vec())?;

    for file in &mut descriptors.file {
        for message in &mut file.message_type {
            keep_lazy_fields_as_bytes(message, "");
        }
    }
    prost_build::Config::new().bytes(["."]).btree_map(["."]).compile_fds(descriptors)?;
    Ok(())
}

fn keep_lazy_fields_as_bytes(message: &mut DescriptorProto, scope: &str) {
    let scope = format!("{scope}{}.", message.name());
    for field in &mut message.field {
        if LAZY_FIELDS.contains(&format!("{scope}{}", field.name()).as_str()) {
            field.set_type(Type::Bytes);
            field.type_name = None;
        }
    }
    for nested in &mut message.nested_type {
        keep_lazy_fields_as_bytes(nested, &scope);
    }
}
