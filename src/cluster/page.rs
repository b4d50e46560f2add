//! One page of a LIST, whose items are parsed only as far as they are needed.

use std::collections::HashMap;
use std::fmt;

use bytes::Bytes;
use serde::de::{DeserializeSeed, IgnoredAny, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;
use serde_json::{Map, Value};

use super::Reply;
use crate::format::json;
use crate::object::{ApiError, ApiResource, Object};

/// The reply to one LIST request.
pub struct Page {
    metadata: Value,
    /// The JSON of each item, as a slice of the reply.
    items: Vec<Bytes>,
}

/// A list as the server sends it, with its items not yet parsed.
#[derive(Deserialize)]
struct RawList<'a> {
    #[serde(default)]
    metadata: Value,
    #[serde(borrow)]
    items: Option<Vec<&'a RawValue>>,
}

/// One item of a page, not yet parsed.
pub struct PageItem<'a> {
    text: &'a str,
    resource: &'a ApiResource,
}

impl Page {
    pub(super) fn of(reply: &Reply) -> Result<Self, ApiError> {
        let RawList { metadata, items } = reply.json()?;
        let items = items.into_iter().flatten().map(|item| reply.body.slice_ref(item.get().as_bytes()));
        Ok(Self { metadata, items: items.collect() })
    }

    /// The token for the next page, or empty on the last.
    pub(super) fn continue_token(&self) -> &str {
        json::text(&self.metadata["continue"])
    }

    /// How many objects the whole list has, if this is its first page and the server has said.
    pub(super) fn total(&self) -> Option<usize> {
        let remaining = match self.continue_token() {
            "" => 0,
            _ => usize::try_from(self.metadata["remainingItemCount"].as_u64()?).ok()?,
        };
        remaining.checked_add(self.items.len())
    }

    /// A last page that holds these JSON items.
    pub fn of_items(items: Vec<Bytes>) -> Self {
        Self { metadata: Value::Null, items }
    }

    /// The items of `pages` by namespace and name, or `None` if an item has no name.
    pub fn by_name(pages: &[Self]) -> Option<HashMap<(String, String), Bytes>> {
        #[derive(Deserialize)]
        struct Named {
            metadata: Names,
        }
        #[derive(Deserialize)]
        struct Names {
            #[serde(default)]
            namespace: String,
            name: String,
        }
        let mut by_name = HashMap::new();
        for item in pages.iter().flat_map(|page| &page.items) {
            let text = str::from_utf8(item).ok()?;
            let Named { metadata } = serde_json::from_str(text).ok()?;
            by_name.insert((metadata.namespace, metadata.name), item.clone());
        }
        Some(by_name)
    }

    /// Splits the page into smaller ones, of at most `size` items each.
    pub fn pieces(&self, size: usize) -> impl Iterator<Item = Self> {
        self.items.chunks(size).map(|items| Self::of_items(items.into()))
    }

    pub fn items<'a>(&'a self, resource: &'a ApiResource) -> impl Iterator<Item = PageItem<'a>> {
        self.items
            .iter()
            .map(move |item| PageItem { text: str::from_utf8(item).unwrap_or_default(), resource })
    }
}

impl PageItem<'_> {
    /// Parses the whole object, or gives `None` if it is nested too deeply.
    pub fn full(&self) -> Option<Object> {
        serde_json::from_str(self.text).ok().map(|fields| self.with_type(fields))
    }

    /// Parses the object without `status` and `managedFields`, which are most of an object and seldom matter.
    /// Gives `None` if it is nested too deeply.
    pub fn stripped(&self) -> Option<Object> {
        let mut deserializer = serde_json::Deserializer::from_str(self.text);
        let fields = Stripped::Object.deserialize(&mut deserializer).ok()?;
        Some(self.with_type(fields))
    }

    /// Sets `apiVersion` and `kind`, which the items of a list may leave out.
    fn with_type(&self, mut fields: Map<String, Value>) -> Object {
        fields.insert("apiVersion".into(), self.resource.api_version.as_str().into());
        fields.insert("kind".into(), self.resource.kind.as_str().into());
        Object(fields.into())
    }
}

/// Deserializes an object without its `status`, or its metadata without `managedFields`.
#[derive(Clone, Copy)]
enum Stripped {
    Object,
    Metadata,
}

impl<'de> DeserializeSeed<'de> for Stripped {
    type Value = Map<String, Value>;

    fn deserialize<D: Deserializer<'de>>(self, source: D) -> Result<Self::Value, D::Error> {
        source.deserialize_map(self)
    }
}

impl<'de> Visitor<'de> for Stripped {
    type Value = Map<String, Value>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut source: A) -> Result<Self::Value, A::Error> {
        let mut fields = Map::new();
        while let Some(name) = source.next_key::<String>()? {
            let value = match (self, name.as_str()) {
                (Self::Object, "status") | (Self::Metadata, "managedFields") => {
                    source.next_value::<IgnoredAny>()?;
                    continue;
                }
                (Self::Object, "metadata") => source.next_value_seed(Self::Metadata)?.into(),
                _ => source.next_value()?,
            };
            fields.insert(name, value);
        }
        Ok(fields)
    }
}
