//! What a rule is given.

use std::cell::OnceCell;

use super::Location;
use crate::analysis::{Obstacle, Place, Reach, Session, Sweep, Symbolic, obstacles};
use crate::format::checkpoint::Verification;
use crate::model::{DEFAULT_SIGNATURE, MetaGraph, Model, Release, Signature, Site};

use crate::request::{InputSpec, RequestFile};
use crate::serving::Batching;

/// What the user asked of one check.
#[derive(Debug, Default)]
pub struct Options {
    /// The tag set that will be loaded; `None` is TF Serving's default.
    pub tags: Option<Vec<String>>,
    /// Look at this signature alone.
    pub signature: Option<String>,
    /// Also read the weights.
    pub deep: bool,
    /// Progress bars may be drawn on standard error.
    pub show_progress: bool,
    /// The batch sizes that are really served; empty for any.
    pub batch_sizes: Vec<i64>,
    /// The release that will load the model; `None` is the newest.
    pub target: Option<Release>,
    /// Ops for `unsafe-op` to report, beyond those that it knows.
    pub denied_ops: Vec<String>,
    /// Requests to hold against the model.
    pub requests: Vec<RequestFile>,
    /// The inputs of a request, or the arguments of `function`.
    pub inputs: Vec<InputSpec>,
    /// The path of a saved function that is called from Python.
    pub function: Option<String>,
    /// How the server joins requests, if it does.
    pub batching: Option<Batching>,
}

pub struct Context<'m> {
    pub model: &'m Model,
    /// The meta graph with the wanted tags, or else the nearest, so that a wrong tag stops no rule.
    pub meta: &'m MetaGraph,
    pub options: &'m Options,
    session: OnceCell<Session<'m>>,
    weights: OnceCell<Verification>,
    reach: OnceCell<Reach<'m>>,
    batch_sweeps: OnceCell<Vec<(&'m Signature, Sweep)>>,
    obstacles: OnceCell<Vec<Obstacle<'m>>>,
}

impl<'m> Context<'m> {
    pub fn new(model: &'m Model, options: &'m Options) -> Self {
        let tagged = options.tags.as_ref().and_then(|tags| model.meta_graph(tags));
        Self {
            model,
            meta: tagged.unwrap_or_else(|| model.default_meta_graph()),
            options,
            session: OnceCell::new(),
            reach: OnceCell::new(),
            batch_sweeps: OnceCell::new(),
            obstacles: OnceCell::new(),
            weights: OnceCell::new(),
        }
    }

    /// The meta graph after restore and the init op, replayed once.
    pub fn session(&self) -> &Session<'m> {
        self.session.get_or_init(|| Session::load(self.model, self.meta, true))
    }

    /// What the shards hold, read once. `None` without `--deep` or a usable index.
    pub fn weights(&self) -> Option<&Verification> {
        if !self.options.deep {
            return None;
        }
        let checkpoint = self.model.checkpoint().ok()??;
        Some(self.weights.get_or_init(|| super::weights::verify(self, checkpoint)))
    }

    /// What restore, the init op, each signature and save can reach.
    pub fn reach(&self) -> &Reach<'m> {
        self.reach.get_or_init(|| Reach::new(self.meta))
    }

    pub fn target(&self) -> Release {
        self.options.target.unwrap_or_else(Release::newest)
    }

    /// What the target release lacks, whether or not the server comes to it.
    pub fn obstacles(&self) -> &[Obstacle<'m>] {
        self.obstacles.get_or_init(|| obstacles(&self.meta.program, self.target().into()))
    }

    /// The callable signatures that the user asked about. The default comes first, and so gets the budget.
    pub fn signatures(&self) -> impl Iterator<Item = &'m Signature> + use<'m> {
        let only = self.options.signature.as_ref();
        let others = self.meta.callable_signatures().filter(|signature| signature.name != DEFAULT_SIGNATURE);
        let all = self.meta.signature(DEFAULT_SIGNATURE).into_iter().chain(others);
        all.filter(move |signature| only.is_none_or(|name| *name == signature.name))
    }

    /// Those of them that can be run, each evaluated with symbolic sizes.
    pub fn symbolic_runs(&self) -> impl Iterator<Item = (&'m Signature, &Symbolic)> {
        self.signatures().filter_map(|signature| Some((signature, self.session().symbolic(signature)?)))
    }

    /// Those with a dynamic batch, each evaluated at many sizes of it.
    pub fn batch_sweeps(&self) -> &[(&'m Signature, Sweep)] {
        let sweep =
            |signature| Some((signature, Sweep::of_batch(self.session(), signature, &self.options.batch_sizes)?));
        self.batch_sweeps.get_or_init(|| self.signatures().filter_map(sweep).collect())
    }

    pub fn locate(&self, place: &Place) -> Location {
        Location::of(&self.meta.program, place)
    }

    pub fn locate_site(&self, site: Site) -> Location {
        Location::new(&self.meta.program, site, &[])
    }
}
