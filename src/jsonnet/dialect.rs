//! Whose native functions a config was written for.

use crate::format::yaml;

#[derive(Clone, Copy, Debug, Default, PartialEq, clap::ValueEnum)]
pub enum Dialect {
    /// The natives of both tools, with kubecfg's YAML
    #[default]
    Kubemeld,
    /// The natives of both tools, with Tanka's YAML, option names and paths
    Tanka,
    /// Only the natives that kubecfg has
    Kubecfg,
}

impl Dialect {
    /// How the natives read what helm and kustomize print.
    pub(super) fn yaml_rules(self) -> yaml::Flavour {
        match self {
            Self::Tanka => yaml::Flavour::Tanka,
            Self::Kubemeld | Self::Kubecfg => yaml::Flavour::Kubectl,
        }
    }
}
