//! Whose native functions a config was written for.

use crate::format::yaml;

#[derive(Clone, Copy, Debug, Default, PartialEq, clap::ValueEnum)]
pub enum Dialect {
    /// kubecfg's natives and YAML, with helmTemplate and kustomizeBuild
    #[default]
    Kubecfg,
    /// The natives of both tools, with Tanka's YAML, option names and paths
    Tanka,
}

impl Dialect {
    /// Gives the rules by which the native functions read what helm and kustomize print.
    pub(super) fn yaml_rules(self) -> yaml::Flavour {
        match self {
            Self::Tanka => yaml::Flavour::Tanka,
            Self::Kubecfg => yaml::Flavour::Kubectl,
        }
    }
}
