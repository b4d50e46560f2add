//! PersistentVolumeClaims, PersistentVolumes and StorageClasses.

use super::field::Field;
use super::syntax::*;
use super::{Rule, rule};

/// The objects in a PersistentVolume's spec that are not volume sources.
const NOT_SOURCES: [&str; 3] = ["capacity", "claimRef", "nodeAffinity"];

fn size(at: &Field) {
    at.present().reject_if(at.quantity().is_some_and(|size| size <= 0), "it must be above 0");
}

pub const RULES: &[Rule] = &[
    rule("access-modes", &["core.PersistentVolumeClaimSpec", "core.PersistentVolumeSpec"], |at| {
        let modes = at.at("accessModes");
        let count = modes.required().items().filter(|mode| mode.text() == "ReadWriteOncePod").count();
        modes.reject_if(count > 0 && count < modes.items().count(), "ReadWriteOncePod must stand alone");
    }),
    rule("claim-size", &["core.PersistentVolumeClaimSpec"], |at| size(&at.at("resources.requests.storage"))),
    rule("storage-class-name", &["core.PersistentVolumeClaimSpec", "core.PersistentVolumeSpec"], |at| {
        at.at("storageClassName").is(SUBDOMAIN);
    }),
    rule("volume-capacity", &["core.PersistentVolume"], |at| size(&at.at("spec.capacity.storage"))),
    rule("persistent-volume-source", &["core.PersistentVolumeSpec"], |at| {
        let sources =
            at.entries().filter(|(name, source)| source.value.is_object() && !NOT_SOURCES.contains(name));
        at.reject_if(sources.count() != 1, "it must have exactly one source, such as csi, nfs or local");
        if at.at("local").is_set() {
            at.at("nodeAffinity.required").present();
        }
    }),
    rule("storage-class", &["storage.StorageClass"], |at| {
        at.at("provisioner").required().is(ANNOTATION_KEY);
        at.at("reclaimPolicy").among(&["Delete", "Retain"]);
    }),
];
