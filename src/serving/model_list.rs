//! The file that `--model_config_file` names.

use std::path::{Component, Path, PathBuf};

use super::ConfigFile;
use crate::format::wire::{self, Encoding};

pub struct ModelList {
    pub file: ConfigFile,
    /// `None` when the file has no `model_config_list`.
    pub entries: Option<Vec<ModelEntry>>,
    /// The models come from a loader that is built into a custom server.
    pub is_custom: bool,
}

pub struct ModelEntry {
    pub name: String,
    pub base_path: String,
    pub platform: String,
    /// The number of the deprecated `model_type`; 0 when it is not set.
    pub model_type: u64,
    pub policy: Policy,
    pub labels: Vec<(String, i64)>,
}

/// Which versions are served.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Policy {
    Latest(usize),
    All,
    Specific(Vec<i64>),
}

impl ModelList {
    pub fn parse(name: String, text: Vec<u8>) -> Self {
        let file = ConfigFile::parse(name, text, "tensorflow.serving.ModelServerConfig");
        let message = file.message.as_deref().unwrap_or_default();
        let entries = wire::payload(message, 1).map(|list| wire::payloads(list, 1).map(ModelEntry::decode).collect());
        Self { entries, is_custom: wire::payload(message, 2).is_some(), file }
    }
}

impl ModelEntry {
    fn decode(message: &[u8]) -> Self {
        let policy = wire::payload(message, 7).unwrap_or_default();
        let policy = match [100, 101, 102].map(|number| wire::payload(policy, number)) {
            [Some(latest), ..] => Policy::Latest(wire::varint(latest, 1).unwrap_or(0).max(1) as usize),
            [_, Some(_), _] => Policy::All,
            [.., Some(specific)] => {
                Policy::Specific(wire::numbers(specific, 1, Encoding::Varint).map(|bits| bits as i64).collect())
            }
            _ => Policy::Latest(1),
        };
        let label = |entry| (wire::text(entry, 1).into(), wire::varint(entry, 2).unwrap_or(0) as i64);
        Self {
            name: wire::text(message, 1).into(),
            base_path: wire::text(message, 2).into(),
            platform: wire::text(message, 4).into(),
            model_type: wire::varint(message, 3).unwrap_or(0),
            policy,
            labels: wire::payloads(message, 8).map(label).collect(),
        }
    }

    pub fn is_remote(&self) -> bool {
        self.base_path.contains("://")
    }

    /// The folder that the base path stands for here. The server often sees the store mounted elsewhere, so the
    /// longest end of the path that exists under a root counts, and only then the path itself.
    pub fn local_folder(&self, roots: &[&Path]) -> Option<PathBuf> {
        let path = Path::new(self.base_path.rsplit("://").next().unwrap_or_default());
        let names: Vec<_> = path.components().filter(|part| matches!(part, Component::Normal(_))).collect();
        let ends = (0..names.len()).map(|skipped| names[skipped..].iter().collect::<PathBuf>());
        let below = ends.flat_map(|end| {
            roots.iter().map(move |root| if *root == Path::new(".") { end.clone() } else { root.join(&end) })
        });
        let has_its_name = |root: &&&Path| root.canonicalize().is_ok_and(|root| root.file_name() == path.file_name());
        let named = roots.iter().filter(has_its_name).map(|root| root.to_path_buf());
        let itself = (path.is_absolute() && !self.is_remote()).then(|| path.to_owned());
        below.chain(named).chain(itself).find(|folder| folder.is_dir())
    }
}
