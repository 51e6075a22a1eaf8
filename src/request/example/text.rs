//! An example as a REST body, a curl command or a Python client.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::{Example, Input};
use crate::model::DType;
use crate::request::sample::Fill;

/// `None` unless every input has the same first dimension.
pub fn rows(example: &Example) -> Option<String> {
    let count = *example.inputs.first()?.tensor.shape.first()?;
    example.inputs.iter().all(|input| input.tensor.shape.first() == Some(&count)).then_some(())?;
    let row = |row: usize| {
        let member = |input: &Input| {
            let inner = &input.tensor.shape[1..];
            format!("{}: {}", quoted(&input.info.key), nested(input, inner, row * inner.iter().product::<usize>()))
        };
        format!("    {{{}}}", example.inputs.iter().map(member).collect::<Vec<_>>().join(", "))
    };
    Some(body(example, &format!("\"instances\": [\n{}\n  ]", (0..count).map(row).collect::<Vec<_>>().join(",\n"))))
}

pub fn columns(example: &Example) -> String {
    let member = |input: &Input| format!("    {}: {}", quoted(&input.info.key), nested(input, &input.tensor.shape, 0));
    let members: Vec<_> = example.inputs.iter().map(member).collect();
    body(example, &format!("\"inputs\": {{\n{}\n  }}", members.join(",\n")))
}

fn body(example: &Example, tensors: &str) -> String {
    format!("{{\n  \"signature_name\": {},\n  {tensors}\n}}\n", quoted(&example.signature.name))
}

/// The part of an input that has this shape and starts at element `first`.
fn nested(input: &Input, shape: &[usize], first: usize) -> String {
    let Some((&count, inner)) = shape.split_first() else {
        return match input.dtype() {
            DType::BOOL => "false".into(),
            DType::STRING if input.string.iter().all(u8::is_ascii_graphic) => {
                quoted(&String::from_utf8_lossy(&input.string))
            }
            DType::STRING => format!("{{\"b64\": \"{}\"}}", STANDARD.encode(&input.string)),
            dtype if dtype.is_integer() => input.tensor.integer(first).to_string(),
            _ => "0.0".into(),
        };
    };
    let stride: usize = inner.iter().product();
    let items: Vec<_> = (0..count).map(|index| nested(input, inner, first + index * stride)).collect();
    format!("[{}]", items.join(", "))
}

/// A string literal of JSON and of Python, on one line, in which nothing acts on a terminal.
fn quoted(text: &str) -> String {
    let escaped = |letter: char| match letter {
        '"' | '\\' => format!("\\{letter}"),
        _ if letter == '#' || crate::text::is_unprintable(letter) => format!("\\u{:04x}", u32::from(letter)),
        _ => letter.into(),
    };
    format!("\"{}\"", text.chars().map(escaped).collect::<String>())
}

/// The body goes through standard input, since an image-sized one is too long for an argument.
pub fn curl(example: &Example, body: &str) -> String {
    let url = format!("http://localhost:8501/v1/models/{}:predict", example.model_name);
    format!("curl {url} --data-binary @- <<'REQUEST'\n{body}REQUEST\n")
}

pub fn python(example: &Example) -> String {
    let assignment = |input: &Input| {
        let (shape, dtype) = (format!("{:?}", input.tensor.shape), input.dtype());
        let values = match (dtype, input.tensor.fill) {
            (DType::STRING, _) => {
                let letters = input.string.escape_ascii().to_string().replace('#', "\\x23");
                format!("tf.fill({shape}, b\"{letters}\")")
            }
            (_, Fill::Ones) if dtype.is_integer() => format!("tf.ones({shape}, tf.{dtype})"),
            (_, Fill::Counting) => format!("tf.cast(tf.range({}), tf.{dtype})", input.tensor.count()),
            _ => format!("tf.zeros({shape}, tf.{dtype})"),
        };
        format!("request.inputs[{}].CopyFrom(tf.make_tensor_proto({values}))\n", quoted(&input.info.key))
    };
    format!(
        r#"import grpc
import tensorflow as tf
from tensorflow_serving.apis import predict_pb2, prediction_service_pb2_grpc

request = predict_pb2.PredictRequest()
request.model_spec.name = {}
request.model_spec.signature_name = {}
{}
stub = prediction_service_pb2_grpc.PredictionServiceStub(grpc.insecure_channel("localhost:8500"))
for name, tensor in stub.Predict(request, timeout=30).outputs.items():
    print(name, tf.make_ndarray(tensor))
"#,
        quoted(example.model_name),
        quoted(&example.signature.name),
        example.inputs.iter().map(assignment).collect::<String>(),
    )
}
