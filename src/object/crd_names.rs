//! The names that a CustomResourceDefinition gives to the kind that it defines.

use serde_json::Value;

use super::Object;
use crate::format::json::{entries, text};

/// A view of a CRD's `spec.group` and `spec.names`. A name that is absent or malformed is `""`.
#[derive(Clone, Copy)]
pub struct CrdNames<'a> {
    spec: &'a Value,
}

impl<'a> CrdNames<'a> {
    /// Gives the names in `object`, or `None` if it is not a CRD.
    pub fn of(object: &'a Object) -> Option<Self> {
        if object.is_crd() { Some(Self { spec: &object["spec"] }) } else { None }
    }

    pub fn group(self) -> &'a str {
        text(&self.spec["group"])
    }

    pub fn kind(self) -> &'a str {
        text(&self.spec["names"]["kind"])
    }

    pub fn plural(self) -> &'a str {
        text(&self.spec["names"]["plural"])
    }

    /// Gives the other names by which a command line may call the kind: its short names, plural and singular.
    pub fn aliases(self) -> impl Iterator<Item = &'a str> {
        let names = &self.spec["names"];
        let short_names = entries(&names["shortNames"]).iter();
        short_names.chain([&names["plural"], &names["singular"]]).filter_map(Value::as_str)
    }
}
