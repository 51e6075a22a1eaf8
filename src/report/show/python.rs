//! Values as Python prints them.

use crate::model::{Structure, TypeSpec};
use crate::text::escape;

/// `repr` of a string.
pub fn quoted(text: &str) -> String {
    let quote = if text.contains('\'') && !text.contains('"') { "\"" } else { "'" };
    format!("{quote}{}{quote}", escape(&text.replace('\\', r"\\").replace(quote, &format!("\\{quote}"))))
}

pub fn joined<T>(items: impl IntoIterator<Item = T>, write: impl Fn(T) -> String) -> String {
    items.into_iter().map(write).collect::<Vec<_>>().join(", ")
}

/// `type(value).__name__`.
pub fn type_name(value: &Structure) -> &str {
    match value {
        Structure::None => "NoneType",
        Structure::Bool(_) => "bool",
        Structure::Int(_) => "int",
        Structure::Float(_) => "float",
        Structure::Text(_) => "str",
        Structure::Shape(_) => "TensorShape",
        Structure::DType(_) => "DType",
        Structure::Tensor(_) => "TensorSpec",
        Structure::Composite(spec) => &spec.class,
        Structure::Constant(_) => "Tensor",
        Structure::List(_) => "list",
        Structure::Tuple(_) => "tuple",
        Structure::Dict(_) => "dict",
        Structure::NamedTuple { name, .. } => name,
        Structure::Unknown => "object",
    }
}

/// `str(value)`, with a string in plain quotes.
pub fn text(value: &Structure) -> String {
    match value {
        Structure::Text(text) => format!("'{}'", escape(text)),
        Structure::DType(dtype) => format!("<dtype: '{dtype}'>"),
        Structure::Shape(shape) => shape.as_python(),
        _ => repr(value),
    }
}

pub fn repr(value: &Structure) -> String {
    match value {
        Structure::Text(text) => quoted(text),
        Structure::Float(value) => float(*value),
        Structure::Shape(shape) => match shape.dims() {
            Some(dims) => format!("TensorShape([{}])", joined(dims, size)),
            None => "TensorShape(None)".into(),
        },
        Structure::Tensor(spec) => {
            let name = if spec.name.is_empty() { "None".into() } else { quoted(&spec.name) };
            format!("TensorSpec(shape={}, dtype=tf.{}, name={name})", spec.shape.as_python(), spec.dtype)
        }
        Structure::Composite(spec) => type_spec(spec),
        Structure::List(items) => format!("[{}]", joined(items, repr)),
        Structure::Tuple(items) => tuple(joined(items, repr), items.len()),
        Structure::Dict(entries) => {
            format!("{{{}}}", joined(entries, |(key, value)| format!("{}: {}", quoted(key), repr(value))))
        }
        Structure::NamedTuple { name, fields } => {
            format!("{}({})", escape(name), joined(fields, |(key, value)| format!("{}={}", escape(key), repr(value))))
        }
        _ => value.to_string(),
    }
}

fn type_spec(spec: &TypeSpec) -> String {
    match (spec.as_tensor(), spec.state.items()) {
        (Some(("variable", dtype, shape)), [_, _, trainable, alias]) => {
            let (shape, trainable, alias) = (shape.as_python(), repr(trainable), repr(alias));
            format!("VariableSpec(shape={shape}, dtype=tf.{dtype}, trainable={trainable}, alias_id={alias})")
        }
        (_, state) => format!("{}({})", escape(&spec.class), joined(state, repr)),
    }
}

fn size(size: &i64) -> String {
    if *size < 0 { "None".into() } else { size.to_string() }
}

fn tuple(items: String, len: usize) -> String {
    format!("({items}{})", if len == 1 { "," } else { "" })
}

/// Rust turns to exponents where Python does, but writes them without a sign or a leading zero.
fn float(value: f64) -> String {
    let text = format!("{value:?}").to_lowercase();
    match text.split_once('e').and_then(|(digits, exponent)| Some((digits, exponent.parse::<i32>().ok()?))) {
        Some((digits, exponent)) => format!("{digits}e{exponent:+03}"),
        None => text,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn scalars_read_as_in_python() {
        assert_eq!([1e-7, 1e20, 2.0, 0.0001, f64::NAN].map(float), ["1e-07", "1e+20", "2.0", "0.0001", "nan"]);
        assert_eq!(["it's", "a\\b\n", "'\""].map(quoted), [r#""it's""#, r"'a\\b\n'", r#"'\'"'"#]);
    }
}
