//! Reads and writes smlint's own files, and relates paths to them.

use std::fs;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, anyhow};

use crate::format::source::File;
use crate::request::RequestFile;

const MAX_TEXT_BYTES: u64 = 64 << 20;

pub fn read_bytes(path: &Path) -> Result<Vec<u8>> {
    let bytes = File::open(path).and_then(|file| file.read_all(MAX_TEXT_BYTES));
    bytes.with_context(|| format!("cannot read {}", path.display()))
}

/// UTF-8 with or without a byte-order mark, or the UTF-16 that PowerShell writes.
pub fn read_text(path: &Path) -> Result<String> {
    let bytes = read_bytes(path)?;
    let text = crate::text::from_utf16(&bytes).map_or_else(|| String::from_utf8(bytes), Ok);
    let text = text.map_err(|_| anyhow!("cannot read {}: it is not UTF-8", path.display()))?;
    Ok(text.trim_start_matches('\u{feff}').to_owned())
}

/// `-` is standard input. A pipe is welcome here, as in `--request <(make-request)`.
pub fn read_request(path: &Path) -> Result<RequestFile> {
    if path == Path::new("-") {
        return RequestFile::read("<stdin>".into(), std::io::stdin().lock(), 0).context("cannot read standard input");
    }
    let read = || {
        let file = fs::File::open(path)?;
        let size = file.metadata()?.len();
        RequestFile::read(path.display().to_string(), file, size)
    };
    read().with_context(|| format!("cannot read the request {}", path.display()))
}

/// Makes the folders on the way.
pub fn write(path: &Path, contents: impl AsRef<[u8]>) -> Result<()> {
    let written = path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(path, contents));
    written.with_context(|| format!("cannot write {}", path.display()))
}

/// Spells paths from one folder, so that they are the same from any working directory and on any system.
#[derive(Clone, Debug)]
pub struct Anchor {
    working_directory: PathBuf,
    folder: PathBuf,
}

impl Anchor {
    pub fn working_directory() -> Self {
        let working_directory = std::env::current_dir().unwrap_or_default();
        Self { folder: working_directory.clone(), working_directory }
    }

    pub fn beside(file: &Path) -> Self {
        let mut anchor = Self::working_directory();
        anchor.folder = anchor.absolute(file);
        anchor.folder.pop();
        anchor
    }

    /// Links are not resolved, since the path may lead into an archive.
    fn absolute(&self, path: &Path) -> PathBuf {
        let mut absolute = PathBuf::new();
        for component in self.working_directory.join(path).components() {
            if component == Component::ParentDir {
                absolute.pop();
            } else {
                absolute.push(component);
            }
        }
        absolute
    }

    /// With `/` between the names; `.` for the folder itself.
    pub fn spell(&self, path: &Path) -> String {
        let path = self.absolute(path);
        let shared = self.folder.iter().zip(&path).take_while(|(a, b)| a == b).count();
        let up = self.folder.iter().skip(shared).map(|_| "..".into());
        let names: Vec<_> = up.chain(path.iter().skip(shared).map(|name| name.to_string_lossy())).collect();
        if names.is_empty() { ".".into() } else { names.join("/") }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_are_spelled_from_the_anchor() {
        let anchor = Anchor { working_directory: "/team/ci".into(), folder: "/team".into() };
        for (path, spelled) in [("./a/", "ci/a"), ("../models/1", "models/1"), ("..", "."), ("/other/x", "../other/x")]
        {
            assert_eq!(anchor.spell(Path::new(path)), spelled);
        }
    }
}
