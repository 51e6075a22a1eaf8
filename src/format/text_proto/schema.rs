//! The messages and enums of `proto/`, by their full names.

use std::sync::LazyLock;

use prost::Message;
use prost_types::{DescriptorProto, EnumDescriptorProto, FileDescriptorSet};
use rustc_hash::FxHashMap;

use crate::format::proto::DESCRIPTORS;

#[derive(Default)]
struct Schema {
    messages: FxHashMap<String, DescriptorProto>,
    enums: FxHashMap<String, EnumDescriptorProto>,
}

static SCHEMA: LazyLock<Schema> = LazyLock::new(|| {
    let files = FileDescriptorSet::decode(DESCRIPTORS).expect("build.rs encoded the descriptors");
    let mut schema = Schema::default();
    for file in files.file {
        let package = file.package.unwrap_or_default();
        schema.add(&package, file.message_type, file.enum_type);
    }
    schema
});

impl Schema {
    fn add(&mut self, scope: &str, messages: Vec<DescriptorProto>, enums: Vec<EnumDescriptorProto>) {
        for item in enums {
            self.enums.insert(format!("{scope}.{}", item.name()), item);
        }
        for mut message in messages {
            let name = format!("{scope}.{}", message.name());
            let nested = std::mem::take(&mut message.nested_type);
            self.add(&name, nested, std::mem::take(&mut message.enum_type));
            self.messages.insert(name, message);
        }
    }
}

pub fn message(name: &str) -> Option<&'static DescriptorProto> {
    SCHEMA.messages.get(name.trim_start_matches('.'))
}

pub fn enum_number(name: &str, variant: &str) -> Option<i32> {
    let variants = &SCHEMA.enums.get(name.trim_start_matches('.'))?.value;
    let found = variants.iter().find(|found| found.name() == variant)?;
    Some(found.number())
}
