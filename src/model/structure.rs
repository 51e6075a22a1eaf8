//! Nested Python values, as saved functions record their arguments and results.

use std::fmt;

use super::{DType, DeclaredShape, Tensor};
use crate::format::wire::{self, Field};

/// Deeper values read as `Unknown`. Protobuf's own parsers stop at about a third of this.
const MAX_DEPTH: usize = 100;

#[derive(Clone, Debug, PartialEq)]
pub enum Structure {
    None,
    Bool(bool),
    Int(i64),
    Float(f64),
    Text(String),
    Shape(DeclaredShape),
    DType(DType),
    Tensor(TensorSpec),
    /// A sparse or ragged tensor, a variable, a dataset or an extension type.
    Composite(Box<TypeSpec>),
    /// A tensor or a NumPy array whose value was frozen into the trace.
    Constant(TensorSpec),
    List(Vec<Structure>),
    Tuple(Vec<Structure>),
    /// Sorted by key.
    Dict(Vec<(String, Structure)>),
    NamedTuple {
        name: String,
        fields: Vec<(String, Structure)>,
    },
    Unknown,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TensorSpec {
    /// May be empty.
    pub name: String,
    pub dtype: DType,
    pub shape: DeclaredShape,
}

#[derive(Clone, Debug, PartialEq)]
pub struct TypeSpec {
    /// Python's class, such as `RaggedTensorSpec`.
    pub class: String,
    /// What that class is built from.
    pub state: Structure,
}

impl Structure {
    /// Reads a serialised `StructuredValue`.
    pub(super) fn decode(message: &[u8]) -> Self {
        Self::decode_at(message, 0)
    }

    fn decode_at(message: &[u8], depth: usize) -> Self {
        let Some(field) = wire::fields(message).next().filter(|_| depth < MAX_DEPTH) else { return Self::Unknown };
        let inner = |value: &[u8]| Self::decode_at(value, depth + 1);
        let pair = |entry| (wire::text(entry, 1).to_owned(), inner(wire::payload(entry, 2).unwrap_or_default()));
        match field {
            (1, _) => Self::None,
            (11, Field::Fixed64(bits)) => Self::Float(f64::from_bits(bits)),
            (12, Field::Varint(zigzag)) => Self::Int((zigzag >> 1) as i64 ^ -((zigzag & 1) as i64)),
            (13, Field::Bytes(text)) => Self::Text(String::from_utf8_lossy(text).into()),
            (14, Field::Varint(bits)) => Self::Bool(bits != 0),
            (31, Field::Bytes(shape)) => Self::Shape(DeclaredShape::decode(shape)),
            (32, Field::Varint(number)) => Self::DType(DType(number as i32)),
            (33 | 35, Field::Bytes(spec)) => Self::Tensor(TensorSpec {
                name: wire::text(spec, 1).into(),
                dtype: DType(wire::varint(spec, 3).unwrap_or(0) as i32),
                shape: DeclaredShape::decode(wire::payload(spec, 2).unwrap_or_default()),
            }),
            (34, Field::Bytes(spec)) => Self::Composite(Box::new(TypeSpec::decode_at(spec, depth + 1))),
            (51, Field::Bytes(list)) => Self::List(wire::payloads(list, 1).map(inner).collect()),
            (52, Field::Bytes(tuple)) => Self::Tuple(wire::payloads(tuple, 1).map(inner).collect()),
            (53, Field::Bytes(dict)) => {
                let mut entries: Vec<_> = wire::payloads(dict, 1).map(pair).collect();
                entries.sort_by(|a, b| a.0.cmp(&b.0));
                Self::Dict(entries)
            }
            (54, Field::Bytes(tuple)) => Self::NamedTuple {
                name: wire::text(tuple, 1).into(),
                fields: wire::payloads(tuple, 2).map(pair).collect(),
            },
            (55 | 56, Field::Bytes(tensor)) => {
                let tensor = Tensor(tensor);
                Self::Constant(TensorSpec { name: String::new(), dtype: tensor.dtype(), shape: tensor.shape() })
            }
            _ => Self::Unknown,
        }
    }

    /// The elements of a list or a tuple; none for anything else.
    pub fn items(&self) -> &[Self] {
        match self {
            Self::List(items) | Self::Tuple(items) => items,
            _ => &[],
        }
    }

    /// The entries of a dict or a named tuple; none for anything else.
    pub fn entries(&self) -> &[(String, Self)] {
        match self {
            Self::Dict(entries) | Self::NamedTuple { fields: entries, .. } => entries,
            _ => &[],
        }
    }

    pub fn get(&self, key: &str) -> Option<&Self> {
        self.entries().iter().find(|(own, _)| own == key).map(|(_, value)| value)
    }

    pub fn text(&self) -> Option<&str> {
        match self {
            Self::Text(text) => Some(text),
            _ => None,
        }
    }

    /// Every plain tensor in the structure, in the order in which TensorFlow flattens it.
    pub fn tensors(&self) -> Vec<&TensorSpec> {
        match self {
            Self::Tensor(spec) => vec![spec],
            _ => {
                self.items().iter().chain(self.entries().iter().map(|entry| &entry.1)).flat_map(Self::tensors).collect()
            }
        }
    }
}

impl TypeSpec {
    /// Reads a serialised `TypeSpecProto`, such as that of a signature's composite tensor.
    pub fn decode(message: &[u8]) -> Self {
        Self::decode_at(message, 0)
    }

    fn decode_at(message: &[u8], depth: usize) -> Self {
        let class = match wire::varint(message, 1) {
            Some(1) => "SparseTensorSpec",
            Some(3) => "RaggedTensorSpec",
            Some(9) => "VariableSpec",
            _ => Some(wire::text(message, 3)).filter(|name| !name.is_empty()).unwrap_or("TypeSpec"),
        };
        Self { class: class.into(), state: Structure::decode_at(wire::payload(message, 2).unwrap_or_default(), depth) }
    }

    /// `sparse`, `ragged` or `variable`, with the dtype and shape of the whole; `None` for other classes.
    pub fn as_tensor(&self) -> Option<(&'static str, DType, &DeclaredShape)> {
        let kind = match self.class.as_str() {
            "SparseTensorSpec" => "sparse",
            "RaggedTensorSpec" => "ragged",
            "VariableSpec" => "variable",
            _ => return None,
        };
        match self.state.items() {
            [Structure::Shape(shape), Structure::DType(dtype), ..] => Some((kind, *dtype, shape)),
            _ => None,
        }
    }
}

/// As Python would write the value, with a tensor as `float32[?,4]`, the way `--input` takes it.
impl fmt::Display for Structure {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::None => f.write_str("None"),
            Self::Bool(value) => f.write_str(if *value { "True" } else { "False" }),
            Self::Int(value) => write!(f, "{value}"),
            Self::Float(value) => write!(f, "{value:?}"),
            Self::Text(text) => write!(f, "'{text}'"),
            Self::Shape(shape) => write!(f, "TensorShape({})", Sizes(shape)),
            Self::DType(dtype) => write!(f, "tf.{dtype}"),
            Self::Tensor(spec) => write!(f, "{}{}", spec.dtype, Sizes(&spec.shape)),
            Self::Constant(spec) => write!(f, "constant {}{}", spec.dtype, Sizes(&spec.shape)),
            Self::Composite(spec) => match spec.as_tensor() {
                Some((kind, dtype, shape)) => write!(f, "{kind} {dtype}{}", Sizes(shape)),
                None => enclosed(f, [&spec.class, "(", ")"], spec.state.items(), |f, item| item.fmt(f)),
            },
            Self::List(items) => enclosed(f, ["", "[", "]"], items, |f, item| item.fmt(f)),
            Self::Tuple(items) => {
                enclosed(f, ["", "(", if items.len() == 1 { ",)" } else { ")" }], items, |f, item| item.fmt(f))
            }
            Self::Dict(entries) => enclosed(f, ["", "{", "}"], entries, |f, (key, value)| write!(f, "{key}: {value}")),
            Self::NamedTuple { name, fields } => {
                enclosed(f, [name, "(", ")"], fields, |f, (key, value)| write!(f, "{key}={value}"))
            }
            Self::Unknown => f.write_str("<unknown>"),
        }
    }
}

struct Sizes<'a>(&'a DeclaredShape);

impl fmt::Display for Sizes<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Some(dims) = self.0.dims() else { return f.write_str("[...]") };
        f.write_str("[")?;
        for (index, size) in dims.iter().enumerate() {
            f.write_str(if index == 0 { "" } else { "," })?;
            if *size < 0 { f.write_str("?") } else { write!(f, "{size}") }?;
        }
        f.write_str("]")
    }
}

fn enclosed<T>(
    f: &mut fmt::Formatter,
    [name, open, close]: [&str; 3],
    items: &[T],
    write_item: impl Fn(&mut fmt::Formatter, &T) -> fmt::Result,
) -> fmt::Result {
    write!(f, "{name}{open}")?;
    for (index, item) in items.iter().enumerate() {
        f.write_str(if index == 0 { "" } else { ", " })?;
        write_item(f, item)?;
    }
    f.write_str(close)
}
