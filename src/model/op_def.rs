//! Op definitions: TensorFlow's own, from `data/op_defs.pb`, and those that a model brings.

use std::sync::{LazyLock, OnceLock};

use rustc_hash::FxHashMap;

use super::{Attr, DType};
use crate::format::wire;

/// What an op takes and gives. A function's signature is one too.
#[derive(Clone, Debug, Default)]
pub struct OpDef {
    pub inputs: Vec<ArgDef>,
    pub outputs: Vec<ArgDef>,
    pub attrs: Vec<AttrDef>,
    pub is_stateful: bool,
    /// Some attribute names a function, or a list of them.
    pub takes_functions: bool,
}

/// One argument, which stands for one tensor or for a list of them.
#[derive(Clone, Debug, Default)]
pub struct ArgDef {
    pub name: String,
    /// `INVALID` when an attribute gives the type.
    pub dtype: DType,
    pub type_attr: Option<String>,
    pub number_attr: Option<String>,
    pub type_list_attr: Option<String>,
    pub is_ref: bool,
}

#[derive(Clone, Debug, Default)]
pub struct AttrDef {
    pub name: String,
    default: Option<Vec<u8>>,
}

impl AttrDef {
    pub fn default_value(&self) -> Option<Attr<'_>> {
        self.default.as_deref().map(Attr)
    }
}

impl OpDef {
    /// The definition in the newest TensorFlow release that smlint knows.
    pub fn registered(name: &str) -> Option<&'static Self> {
        Self::registered_bytes(name.as_bytes())
    }

    pub(super) fn registered_bytes(name: &[u8]) -> Option<&'static Self> {
        type Entry = (&'static [u8], OnceLock<Box<OpDef>>);
        static REGISTRY: LazyLock<FxHashMap<&[u8], Entry>> = LazyLock::new(|| {
            let mut ops = FxHashMap::with_capacity_and_hasher(2048, Default::default());
            for op in wire::payloads(include_bytes!("../../data/op_defs.pb"), 1) {
                ops.insert(wire::payload(op, 1).unwrap_or_default(), (op, OnceLock::new()));
            }
            ops
        });
        let (message, decoded) = REGISTRY.get(name)?;
        Some(decoded.get_or_init(|| Box::new(Self::decode(message))))
    }

    pub(super) fn decode(message: &[u8]) -> Self {
        let attr = |message| AttrDef {
            name: wire::text(message, 1).into(),
            default: wire::payload(message, 3).map(Vec::from),
        };
        Self {
            inputs: wire::payloads(message, 2).map(ArgDef::decode).collect(),
            outputs: wire::payloads(message, 3).map(ArgDef::decode).collect(),
            attrs: wire::payloads(message, 4).map(attr).collect(),
            is_stateful: flag(message, 17),
            takes_functions: wire::payloads(message, 4).any(|attr| wire::text(attr, 2).contains("func")),
        }
    }

    pub fn attr(&self, name: &str) -> Option<&AttrDef> {
        self.attrs.iter().find(|attr| attr.name == name)
    }
}

impl ArgDef {
    fn decode(message: &[u8]) -> Self {
        let name = |number| Some(wire::text(message, number)).filter(|name| !name.is_empty()).map(String::from);
        Self {
            name: wire::text(message, 1).into(),
            dtype: DType(wire::varint(message, 3).unwrap_or(0) as i32),
            type_attr: name(4),
            number_attr: name(5),
            type_list_attr: name(6),
            is_ref: flag(message, 16),
        }
    }

    pub fn is_list(&self) -> bool {
        self.number_attr.is_some() || self.type_list_attr.is_some()
    }
}

fn flag(message: &[u8], number: u32) -> bool {
    wire::varint(message, number).is_some_and(|bits| bits != 0)
}
