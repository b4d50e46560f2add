//! Keeps what helm has printed, by a digest of all that it depends on. A damaged or read-only cache only misses.

use std::fs;
use std::path::PathBuf;

use serde_json::json;

use super::discovery::Discovery;
use super::files::ChartFiles;
use super::output::Section;
use super::program::{Program, Version};
use super::{Chart, Release};
use crate::base::digest::sha256;
use crate::base::files;
use crate::external::cache;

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
        cache::note_use(&self.file);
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
        cache::remove_unused_beside(&self.file);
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
