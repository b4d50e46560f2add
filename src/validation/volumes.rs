//! A pod's volumes.

use std::collections::HashSet;

use super::containers::POD;
use super::field::{Field, unique};
use super::syntax::*;
use super::{Rule, rule};

const WITH_MODES: &[&str] = &[
    "core.ConfigMapVolumeSource",
    "core.DownwardAPIVolumeFile",
    "core.DownwardAPIVolumeSource",
    "core.KeyToPath",
    "core.ProjectedVolumeSource",
    "core.SecretVolumeSource",
];

/// Gives the volumes that a pod really gets. A StatefulSet's claim template replaces a volume of the same
/// name.
pub fn in_force<'a>(volumes: &Field<'a>) -> impl Iterator<Item = Field<'a>> + use<'a> {
    let claims = volumes.inspection.top().at("spec.volumeClaimTemplates").items();
    let claimed = HashSet::<_>::from_iter(claims.map(|claim| claim.at("metadata.name").text()));
    volumes.items().filter(move |volume| !claimed.contains(volume.at("name").text()))
}

pub const RULES: &[Rule] = &[
    rule("volume-name", POD, |at| {
        in_force(&at.at("volumes")).for_each(|volume| volume.at("name").required().is(DNS_LABEL));
        unique(in_force(&at.at("volumes")), "name");
    }),
    rule("volume-source", &["core.Volume", "core.VolumeProjection"], |at| {
        // The server drops the sources whose feature is off.
        let is_source = |name| !["name", "clusterTrustBundle", "image", "podCertificate"].contains(&name);
        let count =
            at.entries().filter(|(name, source)| is_source(*name) && source.value.is_object()).count();
        at.reject_if(count > 1, "it may have only one source");
    }),
    rule(
        "volume-reference",
        &["core.ConfigMapProjection", "core.ConfigMapVolumeSource", "core.SecretProjection"],
        |at| {
            at.at("name").required();
        },
    ),
    rule("volume-secret", &["core.SecretVolumeSource"], |at| _ = at.at("secretName").required()),
    rule("volume-template", &["core.EphemeralVolumeSource"], |at| _ = at.at("volumeClaimTemplate").present()),
    rule("file-mode", WITH_MODES, |at| {
        for mode in [at.at("defaultMode"), at.at("mode")] {
            let is_wrong = mode.int().is_some_and(|bits| !(0..=0o777).contains(&bits));
            mode.reject_if(is_wrong, "it must be from 0 to 511, which is octal 777; octal 644 is 420");
        }
    }),
    rule("file-path", &["core.DownwardAPIVolumeFile", "core.KeyToPath"], |at| {
        at.at("path").required().is(PROJECTED_PATH)
    }),
    rule("projected-paths", &["core.ProjectedVolumeSource"], |at| {
        let files = at
            .at("sources")
            .items()
            .flat_map(|one| one.all(&["configMap.items", "downwardAPI.items", "secret.items"]));
        unique(files, "path");
    }),
    rule("token-lifetime", &["core.ServiceAccountTokenProjection"], |at| {
        at.at("expirationSeconds").within(600..=1 << 32)
    }),
    rule("host-path", &["core.HostPathVolumeSource", "core.LocalVolumeSource"], |at| {
        at.at("path").is(STRAIGHT_PATH)
    }),
    rule("host-path-type", &["core.HostPathVolumeSource"], |at| {
        at.at("type").among(&[
            "BlockDevice",
            "CharDevice",
            "Directory",
            "DirectoryOrCreate",
            "File",
            "FileOrCreate",
            "Socket",
        ]);
    }),
    rule("nfs-path", &["core.NFSVolumeSource"], |at| at.at("path").is(ABSOLUTE_PATH)),
    rule("empty-dir-size", &["core.EmptyDirVolumeSource"], |at| {
        at.at("sizeLimit")
            .reject_if(at.at("sizeLimit").quantity().unwrap_or(0) < 0, "it may not be negative");
    }),
];
