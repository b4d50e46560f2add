//! Keeps what helm has printed, by a digest of all that it depends on. A damaged or read-only cache only misses.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use serde_json::json;

use super::discovery::Discovery;
use super::files::ChartFiles;
use super::output::Section;
use super::program::{Program, Version};
use super::{Chart, Release};
use crate::base::digest::sha256;
use crate::base::files;

/// An entry that no run has used for this long is deleted when another is written.
const MAX_UNUSED: Duration = Duration::from_secs(30 * 24 * 60 * 60);

/// The place of one rendering in the cache. Its file has a checksum on the first line, and the sections as JSON below.
pub struct CacheEntry {
    key: String,
    file: PathBuf,
    chart_files: ChartFiles,
}

impl CacheEntry {
    /// The entry for a rendering of these inputs. `discovery` is what the relay tells the chart, if it has one.
    pub fn new(
        chart_files: ChartFiles,
        release: &Release,
        discovery: Option<&Discovery>,
        version: &Version,
    ) -> Option<Self> {
        let inputs = json!([chart_files.digest, release, discovery, version.text, program_stamp()?]);
        let key = sha256(inputs.to_string());
        let file = files::cache_folder()?.join("charts-v1").join(&key);
        Some(Self { key, file, chart_files })
    }

    pub fn read(&self) -> Option<Vec<Section>> {
        let text = fs::read_to_string(&self.file).ok()?;
        let (checksum, content) = text.split_once('\n')?;
        if checksum != self.checksum(content) {
            return None;
        }
        let _ = File::open(&self.file).and_then(|file| file.set_modified(SystemTime::now()));
        serde_json::from_str(content).ok()
    }

    /// Keeps `sections`, unless a file of `chart` has changed while helm was running.
    pub fn write(&self, chart: &Chart, sections: &[Section]) {
        if ChartFiles::read(chart).as_ref() != Some(&self.chart_files) {
            return;
        }
        let content = json!(sections).to_string();
        let text = format!("{}\n{content}", self.checksum(&content));
        let _ = files::write_atomically(&self.file, text.as_bytes(), files::PRIVATE);
        if let Some(folder) = self.file.parent() {
            remove_unused(folder);
        }
    }

    /// The checksum covers the key, so that another entry's file is not taken for this one's.
    fn checksum(&self, content: &str) -> String {
        sha256(format!("{}{}", self.key, sha256(content)))
    }
}

/// The path, the size and the time of the file that runs as helm. It may be a script, whose version is not helm's.
fn program_stamp() -> Option<String> {
    let path = which::which(Program::name()).ok()?;
    let metadata = path.metadata().ok()?;
    Some(format!("{} {} {:?}", path.display(), metadata.len(), metadata.modified().ok()?))
}

fn remove_unused(folder: &Path) {
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let modified = entry.metadata().and_then(|metadata| metadata.modified());
        if modified.is_ok_and(|time| time.elapsed().is_ok_and(|unused| unused > MAX_UNUSED)) {
            let _ = fs::remove_file(entry.path());
        }
    }
}
