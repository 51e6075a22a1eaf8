//! What training leaves in a graph: summaries, clocks, locks, and TF1's queues and readers.

use super::expect::stacked;
use super::prelude::*;

pub fn kernel(op: &str) -> Option<Kernel> {
    Some(match op.strip_suffix("V2").unwrap_or(op) {
        "ScalarSummary" | "HistogramSummary" | "ImageSummary" | "AudioSummary" | "TensorSummary" | "MergeSummary"
        | "SummaryWriter" | "Timestamp" | "Mutex" | "MutexLock" | "QueueSize" | "QueueIsClosed" => {
            |op| op.emit(Shape::scalar())
        }
        "WriteSummary"
        | "WriteScalarSummary"
        | "WriteHistogramSummary"
        | "WriteImageSummary"
        | "WriteAudioSummary"
        | "WriteRawProtoSummary"
        | "CreateSummaryFileWriter"
        | "FlushSummaryWriter"
        | "CloseSummaryWriter"
        | "ConsumeMutexLock"
        | "QueueEnqueue"
        | "QueueEnqueueMany"
        | "QueueClose" => |_| Ok(()),
        "FIFOQueue"
        | "PaddingFIFOQueue"
        | "RandomShuffleQueue"
        | "TextLineReader"
        | "TFRecordReader"
        | "WholeFileReader"
        | "FixedLengthRecordReader"
        | "IdentityReader" => handle,
        "QueueDequeue" => |op| dequeue(op, &[]),
        "QueueDequeueMany" => |op| dequeue(op, &[op.scalar(1)]),
        "QueueDequeueUpTo" => |op| dequeue(op, &[Dim::Unknown]),
        "ReaderRead" => |op| (0..2).try_for_each(|_| op.emit(Shape::scalar())),
        "ReaderReadUpTo" => |op| (0..2).try_for_each(|_| op.emit(Shape::of_rank(1))),
        _ => return None,
    })
}

/// The first handles were a container and a name.
fn handle(op: &Op) -> Outcome {
    op.emit(if op.node.op().ends_with("V2") { Shape::scalar() } else { [Dim::Known(2)].into() })
}

fn dequeue(op: &Op, batch: &[Dim]) -> Outcome {
    let queue = op.node.input_node(0).filter(|queue| !queue.op().starts_with("Priority"));
    let mut shapes = queue.and_then(|queue| queue.attr("shapes")).or_unknown()?.shapes().peekable();
    shapes.peek().or_unknown()?;
    shapes.try_for_each(|shape| op.emit(stacked(batch, Shape::from(&shape).dims())))
}
