//! The user's files on this machine: finding, reading and safely replacing them.

use super::pattern;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

pub const MAX_BYTES: u64 = 4 * 1024 * 1024;

/// Expands `~`, which no shell has done in `--flag=~/x` or in a file, and anchors a relative path.
pub fn resolve(path: &Path, folder: &Path) -> PathBuf {
    let expanded = match (path.strip_prefix("~"), std::env::home_dir()) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => folder.join(path),
    };
    std::path::absolute(&expanded).unwrap_or(expanded)
}

/// This tool's folder under an XDG base, such as `XDG_CACHE_HOME` or else `~/.cache`.
pub fn xdg_folder(variable: &str, under_home: &str) -> PathBuf {
    let base = std::env::var_os(variable)
        .map(PathBuf::from)
        .filter(|path| path.is_absolute());
    base.unwrap_or_else(|| resolve(&Path::new("~").join(under_home), Path::new(".")))
        .join("k8s-cluster")
}

/// Reads a text file of at most 4 MB, however it was saved; `-` is stdin. Lines end in `\n`.
pub fn read_text(path: &Path) -> Result<String, String> {
    let cannot = |reason: String| format!("cannot read {}: {reason}", path.display());
    let source: Box<dyn Read> = match path.to_str() {
        Some("-") => Box::new(io::stdin()),
        _ => Box::new(File::open(path).map_err(|error| cannot(error.to_string()))?),
    };
    let mut bytes = Vec::new();
    source
        .take(MAX_BYTES + 1)
        .read_to_end(&mut bytes)
        .map_err(|error| cannot(error.to_string()))?;
    if bytes.len() as u64 > MAX_BYTES {
        return Err(cannot(
            "it is larger than 4 MB; is it the right file?".into(),
        ));
    }
    decode(&bytes).map_err(cannot)
}

/// Like [`read_text`], but with no size limit, since manifests can be large.
pub fn read_long_text(path: &Path) -> Result<String, String> {
    let text = fs::read(path)
        .map_err(|error| error.to_string())
        .and_then(|bytes| decode(&bytes));
    text.map_err(|reason| format!("cannot read {}: {reason}", path.display()))
}

/// Decodes UTF-8, or the UTF-16 that a byte-order mark names. Any line ends will do, and comments may be in any encoding.
fn decode(bytes: &[u8]) -> Result<String, String> {
    let (text, _, has_errors) = encoding_rs::UTF_8.decode(bytes);
    if text.contains('\0') {
        return Err(
            "it is not text, or it is UTF-16 without a byte-order mark; save it as UTF-8".into(),
        );
    }
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    if has_errors && let Some(index) = text.lines().position(is_damaged_outside_comment) {
        return Err(format!(
            "line {} is not UTF-8 text; save the file as UTF-8",
            index + 1
        ));
    }
    // Files that were joined with `cat` keep a byte-order mark at the start of each part.
    Ok(text
        .trim_start_matches('\u{feff}')
        .replace("\n\u{feff}", "\n"))
}

fn is_damaged_outside_comment(line: &str) -> bool {
    line.split_once(char::REPLACEMENT_CHARACTER)
        .is_some_and(|(before, _)| !pattern!(r"(^|\s)[#;]").is_match(before))
}

/// Writes a temporary file with mode 0600 and renames it, so that `path` is never partial or readable by others.
pub fn write_private(path: &Path, bytes: &[u8]) -> io::Result<()> {
    write_private_with(path, |mut file, _| file.write_all(bytes))
}

/// Like [`write_private`], but `write` fills the temporary file, given its handle and its path.
pub fn write_private_with(
    path: &Path,
    write: impl FnOnce(&File, &Path) -> io::Result<()>,
) -> io::Result<()> {
    let path = fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
    if fs::metadata(&path).is_ok_and(|existing| !existing.is_file()) {
        return Err(io::Error::other("it exists and is not a regular file"));
    }
    let folder = path
        .parent()
        .filter(|parent| !parent.as_os_str().is_empty())
        .unwrap_or(Path::new("."));
    let write_all = || {
        fs::create_dir_all(folder)?;
        let temporary = tempfile::NamedTempFile::new_in(folder)?;
        write(temporary.as_file(), temporary.path())?;
        temporary.as_file().sync_all()?;
        temporary.persist(&path)?;
        Ok(())
    };
    write_all().map_err(|error| name_full_disk(error, folder))
}

pub fn is_full_disk(error: &io::Error) -> bool {
    matches!(
        error.kind(),
        io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded
    )
}

/// Gives the system's "no space left" the folder that was written to. Any other error stays as it is.
pub fn name_full_disk(error: io::Error, folder: &Path) -> io::Error {
    if !is_full_disk(&error) || error.raw_os_error().is_none() {
        return error;
    }
    let message = format!(
        "the disk that holds {} is full; free some space there",
        folder.display()
    );
    io::Error::new(error.kind(), message)
}
