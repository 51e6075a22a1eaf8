//! The graphs of the differential suite, damaged and fed extreme sizes and values.

use std::io::{BufRead, BufReader};
use std::sync::LazyLock;

use base64::Engine;
use serde::Deserialize;

use crate::analysis::{Dim, Elem, Session, Settings, Shape, Value};
use crate::model::Program;

const EXTREMES: [i64; 16] =
    [0, 1, 2, 3, 7, 255, 4096, 1 << 20, i32::MAX as i64, 1 << 40, i64::MAX, -1, -2, -255, i32::MIN as i64, i64::MIN];

#[derive(Deserialize)]
struct Case {
    graph: String,
    feeds: Vec<Feed>,
    fetches: Vec<String>,
}

#[derive(Deserialize)]
struct Feed {
    tensor: String,
    shape: Vec<i64>,
    values: Option<Vec<serde_json::Value>>,
}

static CASES: LazyLock<Vec<Case>> = LazyLock::new(|| {
    let files = std::fs::read_dir(super::fixture("differential")).expect("the fixtures are there");
    let mut paths: Vec<_> = files.flatten().map(|file| file.path()).collect();
    paths.sort();
    let files = paths.iter().flat_map(std::fs::File::open);
    let lines = files.flat_map(|file| BufReader::new(flate2::read::GzDecoder::new(file)).lines().map_while(Result::ok));
    lines.map(|line| serde_json::from_str(&line).expect("the case is sound")).collect()
});

/// The bytes choose a case, then bytes of its graph to overwrite, then each size and value. Zeros change nothing.
pub fn kernels(bytes: &[u8]) {
    let mut choices = bytes.iter().map(|&byte| usize::from(byte));
    let mut next = move || choices.next().unwrap_or(0);
    let case = &CASES[(next() << 8 | next()) % CASES.len()];
    let mut graph = base64::engine::general_purpose::STANDARD.decode(&case.graph).expect("the case is sound");
    for _ in 0..next() % 4 {
        let at = (next() << 8 | next()) % graph.len();
        graph[at] = next() as u8;
    }
    let Ok(program) = Program::decode(graph.into(), Default::default()) else { return };
    let ports = case.feeds.iter().map(|feed| program.top().find_tensor(&feed.tensor)).collect::<Option<_>>();
    let Some(ports) = ports else { return };
    let fetches: Vec<_> = case.fetches.iter().map(|name| program.top().find_tensor(name)).collect();
    let values = case.feeds.iter().map(|feed| varied(feed, &mut next)).collect();
    let session = Session::new(&program, true);
    session.run(
        &session.prepare(ports, &fetches),
        values,
        Settings { trace: true, keep_going: true, ..Settings::default() },
    );
}

fn varied(feed: &Feed, next: &mut impl FnMut() -> usize) -> Value {
    let number = |own: i64, choice: usize| match choice {
        ..192 => own.into(),
        192..240 => EXTREMES[choice % 16].into(),
        240..252 => Dim::symbol(["m", "n"][choice % 2]),
        _ => Dim::Unknown,
    };
    let sizes =
        feed.shape.iter().map(|&size| number(size, next())).filter(|size| size.known().is_none_or(|size| size >= 0));
    let mut dims: Vec<_> = sizes.collect();
    let shape = match next() {
        ..240 => dims.into(),
        240..250 => {
            dims.push(Dim::ONE);
            dims.into()
        }
        _ => Shape::UNKNOWN,
    };
    let elems = feed.values.iter().flatten().map(|value| match (value.as_i64(), next()) {
        (Some(own), choice) => Elem::Int(number(own, choice)),
        (None, choice @ 240..) => Elem::Float([f64::NAN, f64::INFINITY, 1e300, 1e-300][choice % 4]),
        (None, _) => value.as_f64().map_or(Elem::UNKNOWN, Elem::Float),
    });
    Value::with_elems(shape, elems)
}
