//! Renders one call of a chart: from the cache, by helm alone, or by helm with a relay to the cluster.

use std::sync::Arc;

use serde_json::Value;

use super::cache::CacheEntry;
use super::checksums::{self, WithSecrets};
use super::discovery::Discovery;
use super::files::{ChartFiles, Functions};
use super::output::{self, Section, Templates};
use super::program::{Failure, Program, RelayAccess, Version};
use super::relay::{LookUp, Relay};
use super::{Capabilities, Chart, ChartCall, ChartCluster, ClusterReader, Release, look_ups};
use crate::base::runtime;
use crate::format::json::{entries, text};
use crate::format::yaml;
use crate::object::secret::SENSITIVE;
use crate::object::{ApiResource, ObjectKey};

/// What one call of a chart gives.
#[derive(Default)]
pub struct RenderedChart {
    pub templates: Templates,
    /// The objects that the chart has looked up by name, and found.
    pub looked_up: Vec<ObjectKey>,
    /// The checksums in pod templates that later renderings will repeat, once this one's Secrets are stored.
    pub lasting_checksums: Vec<String>,
}

/// Renders `call`. With `uses_cache`, a rendering that is repeatable and holds nothing secret is kept for later runs.
pub fn render(
    program: &Program,
    call: &ChartCall,
    capabilities: &Capabilities,
    uses_cache: bool,
) -> Result<RenderedChart, String> {
    let mut runs = Runs::new(program, call, capabilities)?;
    let entry = if uses_cache { runs.cache_entry()? } else { None };
    if let Some(sections) = entry.as_ref().and_then(CacheEntry::read) {
        let templates = output::by_template(&sections, call.rules)?;
        return Ok(RenderedChart { templates, ..RenderedChart::default() });
    }

    let sections = runs.sections()?;
    let mut templates = output::by_template(&sections, call.rules)?;
    // Jsonnet may have changed a sensitive value past recognition, so any such value rules out the cache.
    let may_be_secret = !SENSITIVE.is_empty() || templates.values().flatten().any(is_or_lists_a_secret);
    if let Some(entry) = entry
        && !may_be_secret
        && runs.look_ups.is_empty()
    {
        entry.write(&call.chart, &sections);
    }
    let looked_up = look_ups::found_keys(&runs.look_ups);
    let mut lasting_checksums = Vec::new();
    if let Some(next) = runs.next_rendering(&templates, call.rules) {
        lasting_checksums = checksums::take_from(&next, &mut templates);
    }
    Ok(RenderedChart { templates, looked_up, lasting_checksums })
}

/// Whether `object` may be a Secret, or is a list that has one.
fn is_or_lists_a_secret(object: &Value) -> bool {
    text(&object["kind"]).contains("Secret") || entries(&object["items"]).iter().any(is_or_lists_a_secret)
}

/// The runs of helm for one call. There is more than one only for a kind that the cluster lacks, an odd CRD file, or a new Secret.
struct Runs<'a> {
    program: &'a Program,
    chart: &'a Chart,
    /// The call's release. Where helm has no relay, it has the version and the APIs that the chart is to get.
    release: Release,
    relayed: Option<Relayed>,
    look_ups: Vec<LookUp>,
}

/// What helm needs to reach a cluster through a relay.
struct Relayed {
    reader: Arc<dyn ClusterReader>,
    discovery: Discovery,
    flags: &'static [&'static str],
    /// The kinds that the chart renders and the cluster lacks, as far as helm has named them.
    unserved_kinds: Vec<ApiResource>,
}

impl<'a> Runs<'a> {
    fn new(
        program: &'a Program,
        call: &'a ChartCall,
        capabilities: &'a Capabilities,
    ) -> Result<Self, String> {
        let mut runs = Self {
            program,
            chart: &call.chart,
            release: call.release.clone(),
            relayed: None,
            look_ups: Vec::new(),
        };
        match capabilities {
            Capabilities::Helm => {}
            Capabilities::Known { version, apis } => runs.give_by_flags(version, apis.iter().cloned()),
            Capabilities::Cluster(cluster) => runs.connect_to(cluster)?,
        }
        Ok(runs)
    }

    /// Adds a version and APIs to the release. Its own version wins.
    fn give_by_flags(&mut self, version: &str, apis: impl Iterator<Item = String>) {
        self.release.kube_version.get_or_insert_with(|| version.into());
        self.release.api_versions.extend(apis);
    }

    fn connect_to(&mut self, cluster: &ChartCluster) -> Result<(), String> {
        let served = runtime::block_on(cluster.reader.apis())
            .map_err(|error| format!("cannot tell the chart the cluster's version and APIs: {error}"))?;
        let discovery = Discovery::new(served, cluster, &self.release)?;
        if let Some(flags) = self.program.version()?.as_ref().and_then(Version::cluster_flags) {
            self.relayed = Some(Relayed {
                reader: cluster.reader.clone(),
                discovery,
                flags,
                unserved_kinds: Vec::new(),
            });
            return Ok(());
        }
        if self.read_files().is_none_or(|(_, functions)| functions.looks_up) {
            return Err("the chart may call `lookup`, which needs helm 3.13 or later; install that, or render with no cluster by --chart-capabilities helm".into());
        }
        self.give_by_flags(&discovery.version.git_version, discovery.names());
        Ok(())
    }

    /// Reads the chart's files. It also gives the functions that they call, or the values do by way of `tpl`.
    fn read_files(&self) -> Option<(ChartFiles, Functions)> {
        let files = ChartFiles::read(self.chart)?;
        let mut functions = files.functions;
        self.release.values.values().for_each(|value| functions.add_from_strings(value));
        Some((files, functions))
    }

    /// The call's entry in the cache, unless its result may vary.
    fn cache_entry(&self) -> Result<Option<CacheEntry>, String> {
        let Some((files, functions)) = self.read_files() else { return Ok(None) };
        if functions.may_vary {
            return Ok(None);
        }
        let Some(version) = self.program.version()? else { return Ok(None) };
        let discovery = self.relayed.as_ref().map(|relayed| &relayed.discovery);
        Ok(CacheEntry::new(files, &self.release, discovery, &version))
    }

    /// Runs helm, and gives its output with the right path for each section.
    fn sections(&mut self) -> Result<Vec<Section>, String> {
        let mut sections = self.run(&self.release.clone())?;
        if output::may_have_headers_within_crd_files(&sections) {
            // CRD files are printed first, so a run without them tells how many sections are theirs.
            let without_crds = self.run(&Release { skip_crds: true, ..self.release.clone() })?;
            let crd_count = sections.len().saturating_sub(without_crds.len());
            output::join_crd_files(&mut sections, crd_count);
        }
        Ok(sections)
    }

    /// Renders the chart as if the Secrets among `templates` were stored, if that may change a checksum.
    fn next_rendering(mut self, templates: &Templates, rules: yaml::Flavour) -> Option<Templates> {
        let relayed = self.relayed.as_mut()?;
        let namespace = self.release.namespace.as_deref().unwrap_or("default");
        relayed.reader = Arc::new(WithSecrets::of(&relayed.reader, templates, &self.look_ups, namespace)?);
        output::by_template(&self.sections().ok()?, rules).ok()
    }

    /// Runs helm. If that fails only for kinds which the cluster lacks, it runs again with those kinds let pass.
    fn run(&mut self, release: &Release) -> Result<Vec<Section>, String> {
        let mut result = self.run_once(release);
        if let Err(failure) = &result
            && let Some(relayed) = &mut self.relayed
            && !failure.unserved_kinds.is_empty()
        {
            relayed.unserved_kinds.extend(failure.unserved_kinds.iter().cloned());
            result = self.run_once(release);
        }
        output::sections(&result.map_err(|failure| failure.message)?)
    }

    fn run_once(&mut self, release: &Release) -> Result<String, Failure> {
        let Some(Relayed { reader, discovery, flags, unserved_kinds }) = &self.relayed else {
            return self.program.template(self.chart, release, None);
        };
        let relay = Relay::start(reader.clone(), discovery.clone(), unserved_kinds)
            .map_err(|error| format!("cannot listen on loopback, for helm to reach the cluster: {error}"))?;
        let result = self.program.template(self.chart, release, Some(RelayAccess { url: &relay.url, flags }));
        let look_ups = relay.finish();
        look_ups::mask_secrets(&look_ups, self.chart);
        if let Some(error) = look_ups::first_error(&look_ups) {
            return Err(error.into());
        }
        self.look_ups.extend(look_ups);
        result
    }
}
