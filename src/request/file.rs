//! A request as somebody saved it. Its form and encoding are told from its contents, not from its name.

use std::io::{self, Read};

use super::messages::PredictRequest;
use super::review::{Checked, Remark, Review, Spot};
use super::{grpc, rest, warmup};
use crate::format::sniff::{self, Impostor};
use crate::format::text_proto::{self, Unknown};
use crate::format::tfrecord;
use crate::rules::{Context, FilePlace, Finding, Severity};
use crate::text::from_utf16;

/// Protobuf carries no larger message.
const MAX_BYTES: u64 = 2 << 30;

#[derive(Debug)]
pub struct RequestFile {
    /// As the user gave it.
    name: String,
    /// Text is in UTF-8, without a byte-order mark.
    bytes: Vec<u8>,
    was_utf16: bool,
}

impl RequestFile {
    /// `size` is a hint, which saves copying a large file as it grows.
    pub fn read(name: String, input: impl Read, size: u64) -> io::Result<Self> {
        let too_large = || io::Error::new(io::ErrorKind::FileTooLarge, "it is over 2 GiB, more than a request can be");
        let mut bytes = Vec::with_capacity(if size > MAX_BYTES { return Err(too_large()) } else { size as usize });
        if input.take(MAX_BYTES + 1).read_to_end(&mut bytes)? as u64 > MAX_BYTES {
            return Err(too_large());
        }
        Ok(Self::new(name, bytes))
    }

    pub(super) fn new(name: String, bytes: Vec<u8>) -> Self {
        let decoded = if is_records(&bytes) { None } else { from_utf16(&bytes) };
        let was_utf16 = decoded.is_some();
        let mut bytes = decoded.map_or(bytes, String::into_bytes);
        if bytes.starts_with("\u{feff}".as_bytes()) {
            bytes.drain(..3);
        }
        Self { name, bytes, was_utf16 }
    }

    pub fn check(&self, cx: &Context) -> Vec<Finding> {
        let (bytes, mut review) = (&self.bytes[..], Review::new(cx));
        if is_records(bytes) {
            return warmup::check_records(cx, bytes).into_iter().map(|finding| self.point(finding, None)).collect();
        }
        let head = bytes.get(..sniff::HEAD_BYTES as usize).unwrap_or(bytes);
        let impostor = sniff::sniff(head).filter(|&impostor| impostor != Impostor::Json);
        let is_text = sniff::is_text(head);
        let (result, is_text) = match (impostor, PredictRequest::decode(bytes)) {
            (Some(impostor), _) => (Err(not_a_request(format!("it is {impostor}"))), false),
            (_, Ok(request)) if !is_text => (check_message(&mut review, &request), false),
            (_, Err(error))
                if !is_text && !matches!(head.trim_ascii_start(), [b'{' | b'[', b'"' | b' ' | b'\r' | b'\n', ..]) =>
            {
                (Err(not_a_request(format!("it is not text, and as a binary PredictRequest, {error}"))), false)
            }
            _ if is_text_proto(head) => (self.check_text_proto(&mut review), true),
            _ => return self.check_json(review),
        };
        let place = |Remark { finding, spot }| {
            let offset = match spot {
                Spot::Offset(offset) => Some(offset),
                Spot::Input(key, _) if is_text => {
                    find(bytes, &format!("\"{key}\"")).or_else(|| find(bytes, &format!("'{key}'")))
                }
                Spot::SignatureName if is_text => find(bytes, "signature_name"),
                _ => None,
            };
            self.point(*finding, offset)
        };
        review.finish(result).into_iter().map(place).collect()
    }

    fn check_json(&self, mut review: Review) -> Vec<Finding> {
        if self.was_utf16 {
            let remark = Remark::note("the file is UTF-16, and was checked as its text would be in UTF-8")
                .detail("server", "reads only UTF-8, and would answer these very bytes with \"JSON Parse error\"");
            review.remark(remark.help("convert it before posting it; in PowerShell, write it with -Encoding utf8"));
        }
        rest::check(&mut review, &self.bytes).into_iter().map(|(finding, offset)| self.point(finding, offset)).collect()
    }

    fn check_text_proto(&self, review: &mut Review) -> Checked {
        let message = text_proto::to_wire(&self.bytes, "tensorflow.serving.PredictRequest", Unknown::Refuse);
        let message = message.map_err(|error| {
            let mut remark = not_a_request(format!("as a text PredictRequest, {}", error.problem));
            let line_and_column = Some((error.line, error.column));
            remark.finding.file = Some(FilePlace::Outside { path: self.name.clone(), line_and_column });
            remark
        })?;
        check_message(review, &PredictRequest::decode(&message).map_err(|error| not_a_request(error.to_string()))?)
    }

    fn point(&self, mut finding: Finding, offset: Option<usize>) -> Finding {
        let line_and_column = offset.map(|offset| line_and_column(&self.bytes, offset));
        finding.file.get_or_insert(FilePlace::Outside { path: self.name.clone(), line_and_column });
        finding
    }
}

fn check_message(review: &mut Review, request: &PredictRequest) -> Checked {
    if request.spec.model.is_empty() {
        let remark = Remark::note("the request names no model")
            .detail("server", "answers \"Missing ModelSpec\" or \"Servable not found for request\"");
        review.remark(remark.help("set model_spec.name before sending it"));
    }
    review.compare_with_flag(request.spec.signature);
    grpc::check(review, request)
}

fn not_a_request(why: String) -> Remark {
    Remark::new(Severity::Error, format!("the file is not a request: {why}"))
        .help("give a REST body, or a PredictRequest as binary or text; `smlint example` prints one")
}

fn is_records(bytes: &[u8]) -> bool {
    let first = tfrecord::records(bytes.get(..64).unwrap_or(bytes)).next();
    matches!(first, Some(Ok(_) | Err(tfrecord::RecordError { fault: tfrecord::Fault::CutShort { .. }, .. })))
}

/// Text format starts with a comment, or with a field's name and then a colon or a bracket.
fn is_text_proto(head: &[u8]) -> bool {
    let head = head.trim_ascii_start();
    let name = head.iter().take_while(|byte| byte.is_ascii_alphabetic() || **byte == b'_').count();
    head.starts_with(b"#") || (name > 0 && matches!(head[name..].trim_ascii_start(), [b':' | b'{' | b'<', ..]))
}

fn find(text: &[u8], needle: &str) -> Option<usize> {
    text.windows(needle.len()).position(|window| window == needle.as_bytes())
}

/// Both count from one, and a column counts characters.
fn line_and_column(text: &[u8], offset: usize) -> (usize, usize) {
    let before = text.get(..offset).unwrap_or(text);
    let newline = if text.contains(&b'\n') { b'\n' } else { b'\r' };
    let line = before.rsplit(|&byte| byte == newline).next().unwrap_or_default();
    let column = line.iter().filter(|&&byte| byte & 0xc0 != 0x80).count();
    (before.iter().filter(|&&byte| byte == newline).count() + 1, column + 1)
}
