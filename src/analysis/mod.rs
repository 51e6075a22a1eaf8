//! Replays what TensorFlow does with a model on shapes, small values and resource state.
//! It yields facts, and knows no rules.

mod axes;
mod compatibility;
mod condition;
mod coverage;
mod dim;
mod flaws;
mod kernel;
mod machine;
mod ops;
mod origin;
mod path_source;
mod plan;
mod races;
mod reach;
mod resources;
mod run;
mod session;
mod shape;
mod sweep;
mod trace;
mod training;
mod value;

#[cfg(test)]
mod agreement;
#[cfg(test)]
mod differential;

pub use axes::{Axes, Axis, BATCH};
pub use compatibility::{Obstacle, Problem, Support, obstacles, refused_consumers};
pub use condition::{Condition, Test};
pub use coverage::Coverage;
pub use dim::Dim;
pub use flaws::{Flaw, FlawKind, flaws};
pub use machine::Settings;
pub use origin::Origin;
pub use path_source::{PathSource, PathSources};
pub use races::racing_reads;
pub use reach::{Reach, Root, Roots, is_jit_call};
pub use resources::{Resource, ResourceId, ResourceKind, Stage};
pub use run::{Branch, Calls, Event, EventKind, Failure, Gap, GapReason, Place, Run};
pub use session::{ASSETS_PREFIX, Session, Symbolic};
pub use shape::Shape;
pub use sweep::{Accepted, Sweep, Verdict};
pub use trace::{Trace, Traced};
pub use training::{Training, is_random, random_draw, training_ops};
pub use value::{Content, Elem, List, Marks, Value};
