//! Lists the differences between two versions of an object, and distinguishes config changes from drift.

use std::collections::BTreeSet;

use serde_json::Value;

use super::lists::Entries;
use super::ownership::WalkPath;
use crate::format::field_path::FieldPath;
use crate::schema::{Form, ListType, Schema, Shape};

/// One value that changes. Null stands for an absent one.
#[derive(Clone, Debug, PartialEq)]
pub struct Edit {
    pub path: FieldPath,
    /// The path with list entries named by their keys, so that other writers' entries do not shift it.
    pub address: String,
    pub before: Value,
    pub after: Value,
    /// Whether the config differs here from the last-applied config.
    pub configured: bool,
    /// The field managers that own a drifted live value, which may be none. It is `None` if there is no
    /// drift.
    pub drift: Option<Vec<String>>,
}

impl Edit {
    /// Gives the edit's path as a person writes it: `containers[web].env[LOG_LEVEL]`.
    pub fn label(&self) -> String {
        let mut label = String::new();
        let mut rest = self.address.as_str();
        while let Some((before, inside)) = rest.split_once('[') {
            let mut values = serde_json::Deserializer::from_str(inside).into_iter::<Value>();
            let keys = values.next().and_then(Result::ok);
            let (written, after) = inside.split_at(values.byte_offset());
            let word = |key: &Value| key.as_str().map_or_else(|| key.to_string(), String::from);
            let entry = keys
                .as_ref()
                .and_then(Value::as_object)
                .map(|keys| Vec::from_iter(keys.values().map(word)).join("/"));
            label.extend([before, "[", entry.as_deref().unwrap_or(written)]);
            rest = after;
        }
        label + rest
    }
}

/// The versions that [`edits`] walks side by side.
#[derive(Clone, Copy)]
pub struct Versions<'a> {
    pub last_applied: &'a Value,
    pub config: &'a Value,
    pub before: &'a Value,
    pub after: &'a Value,
}

impl<'a> Versions<'a> {
    fn map(self, step: impl Fn(&'a Value) -> &'a Value) -> Self {
        Self {
            last_applied: step(self.last_applied),
            config: step(self.config),
            before: step(self.before),
            after: step(self.after),
        }
    }
}

/// Lists the edits that lead from `versions.before` to `versions.after`.
///
/// `is_last_applied_blank` says that the last-applied config has fields but no values, so that drift must be
/// recognised by `managedFields`.
pub fn edits(schema: &Schema, versions: Versions, is_last_applied_blank: bool) -> Vec<Edit> {
    let managed_fields = &versions.before["metadata"]["managedFields"];
    let mut walk = Walk {
        managed_fields,
        has_last_applied: !versions.last_applied.is_null(),
        is_last_applied_blank,
        config_has_changed: versions.last_applied != versions.config,
        found: Vec::new(),
    };
    walk.value(schema.root(), &WalkPath::Root, FieldPath::default(), versions);
    walk.found
}

/// Whether a change counts field by field. A struct is added and removed whole. Other writers may add to a
/// map at any time, so even a new map counts as its entries.
pub(super) fn goes_by_field(shape: Shape, before: &Value, after: &Value) -> bool {
    let is_shared = !matches!(shape.form(), Form::Struct { .. }) || shape.type_name() == "meta.ObjectMeta";
    [before, after].iter().all(|side| side.is_object() || is_shared && side.is_null())
}

/// A walk through two versions of an object that gathers their edits.
struct Walk<'a> {
    managed_fields: &'a Value,
    has_last_applied: bool,
    is_last_applied_blank: bool,
    config_has_changed: bool,
    found: Vec<Edit>,
}

impl Walk<'_> {
    fn value(&mut self, shape: Shape, walk_path: &WalkPath, path: FieldPath, versions: Versions) {
        let Versions { before, after, .. } = versions;
        if before == after {
            return;
        }
        let count = self.found.len();
        if goes_by_field(shape, before, after) {
            let names: BTreeSet<_> =
                [before, after].into_iter().filter_map(Value::as_object).flat_map(|map| map.keys()).collect();
            for name in names.into_iter().filter(|name| before[name] != after[name]) {
                self.value(
                    shape.child(name),
                    &WalkPath::Field(walk_path, name),
                    path.child(name.as_str()),
                    versions.map(|side| &side[name]),
                );
            }
        } else if let Some(old) = Entries::of(shape, before)
            && let Some(new) = Entries::of(shape, after)
        {
            self.entries(shape, walk_path, &path, versions, [old, new]);
        }
        if self.found.len() == count {
            self.note(walk_path, path, versions);
        }
    }

    /// Finds the edits in a keyed list or a set, and any change of order.
    fn entries(
        &mut self,
        shape: Shape,
        walk_path: &WalkPath,
        path: &FieldPath,
        versions: Versions,
        [old, new]: [Entries; 2],
    ) {
        let [last_applied, config] =
            [versions.last_applied, versions.config].map(|side| Entries::of(shape, side).unwrap_or_default());
        let removed = old.iter().filter(|(_, key)| !new.has(key));
        for (position, key) in new.iter().chain(removed) {
            let versions = Versions {
                last_applied: last_applied.get(key),
                config: config.get(key),
                before: old.get(key),
                after: new.get(key),
            };
            match shape.list_type() {
                ListType::Keyed(names) => self.value(
                    shape.item(),
                    &WalkPath::Entry(walk_path, names, key),
                    path.child(position),
                    versions,
                ),
                _ => self.value(
                    shape.item(),
                    &WalkPath::Member(walk_path, key[0]),
                    path.child(position),
                    versions,
                ),
            }
        }
        // Only the order of the config's own entries is ours to change.
        let order = |side: &Entries| {
            let ours = side.iter().filter(|(_, key)| old.has(key) && new.has(key) && config.has(key));
            ours.map(|(_, key)| Value::from_iter(key.iter().copied().cloned())).collect::<Value>()
        };
        let last_applied = order(&last_applied);
        let before = order(&old);
        let after = order(&new);
        if before != after {
            self.note(
                walk_path,
                path.clone(),
                Versions { last_applied: &last_applied, config: &after, before: &before, after: &after },
            );
        }
    }

    /// Adds one edit, and works out whether a config change, drift or both have caused it.
    fn note(
        &mut self,
        walk_path: &WalkPath,
        path: FieldPath,
        Versions { last_applied, config, before, after }: Versions,
    ) {
        let others = walk_path.other_managers(self.managed_fields);
        let was_ours = self.has_last_applied && !last_applied.is_null();
        let is_touched = !others.is_empty() || before.is_null() && was_ours;
        let configured = match () {
            () if !self.has_last_applied => true,
            () if self.is_last_applied_blank && was_ours && !config.is_null() => !is_touched,
            // What neither names, such as a derived default, follows from a change elsewhere.
            () => last_applied != config || !is_touched && config.is_null() && self.config_has_changed,
        };
        let is_drift =
            !configured || was_ours && is_touched && !self.is_last_applied_blank && before != last_applied;
        let address = walk_path.managed_path().to_string();
        let before = before.clone();
        let after = after.clone();
        self.found.push(Edit { path, address, before, after, configured, drift: is_drift.then_some(others) });
    }
}

#[cfg(test)]
pub(super) mod tests {
    use proptest::prelude::*;
    use rstest::rstest;
    use serde_json::json;

    use std::sync::Arc;

    use super::*;
    use crate::schema::Document;

    pub fn schema() -> Arc<Schema> {
        let string = json!({"type": "string"});
        let entry = json!({"type": "object", "properties": {"name": string, "a": string, "b": string}});
        let document = json!({"components": {"schemas": {"io.k8s.api.core.v1.Thing": {
            "type": "object",
            "x-kubernetes-group-version-kind": [{"group": "", "version": "v1", "kind": "Thing"}],
            "properties": {
                "metadata": {}, "text": string, "struct": entry,
                "map": {"type": "object", "additionalProperties": string},
                "keyed": {"type": "array", "items": entry, "x-kubernetes-list-map-keys": ["name"]},
                "set": {"type": "array", "items": string, "x-kubernetes-list-type": "set"},
                "atomic": {"type": "array", "items": string},
            },
        }}}});
        serde_json::from_str::<Document>(&document.to_string()).unwrap().schema("v1", "Thing").unwrap()
    }

    /// Parses the fields of an object, written in YAML's flow style.
    pub fn fields(text: &str) -> Value {
        crate::format::yaml::read(&format!("{{{text}}}")).unwrap().remove(0)
    }

    /// Generates objects from so few names and values that two of them overlap. Keys may repeat.
    pub fn thing() -> impl Strategy<Value = Value> {
        let word = || prop::sample::select(&["p", "q", "r"][..]);
        let words = || prop::collection::vec(word(), 0..4).prop_map(Value::from);
        let entry = move || (word(), word()).prop_map(|(name, a)| json!({"name": name, "a": a}));
        let map = prop::collection::vec((word(), word()), 0..3).prop_map(Value::from_iter);
        let keyed = prop::collection::vec(entry(), 0..4).prop_map(Value::from);
        let values = (word().prop_map(Value::from), entry(), map, keyed, words(), words());
        (values, any::<[bool; 6]>()).prop_map(|(values, present)| {
            let all = ["text", "struct", "map", "keyed", "set", "atomic"].into_iter();
            let all = all.zip(<[Value; 6]>::from(values)).zip(present);
            all.filter_map(|(field, is_present)| is_present.then_some(field)).collect()
        })
    }

    fn of_a_config_change(before: &Value, after: &Value) -> Vec<Edit> {
        edits(&schema(), Versions { last_applied: before, config: after, before, after }, false)
    }

    #[rstest]
    #[case("text: p", "text: q", &["text"])]
    #[case("", "map: {a: p, b: q}", &["map.a", "map.b"])]
    #[case("", "struct: {a: p, b: q}", &["struct"])]
    #[case("struct: {a: p}", "struct: {b: p}", &["struct.a", "struct.b"])]
    #[case("atomic: [p, q]", "atomic: [p, r]", &["atomic"])]
    #[case("set: [p, q]", "set: [q]", &[r#"set["p"]"#])]
    #[case("keyed: [{name: p}, {name: q}]", "keyed: [{name: q, a: r}]", &[r#"keyed[{"name":"q"}].a"#, r#"keyed[{"name":"p"}]"#])]
    #[case("keyed: [{name: p}, {name: q}]", "keyed: [{name: q}, {name: p}]", &["keyed"])]
    #[case("keyed: [{name: p}, {name: p}]", "keyed: [{name: p}]", &["keyed"])]
    fn an_edit_is_as_narrow_as_the_shape_allows(
        #[case] before: &str,
        #[case] after: &str,
        #[case] at: &[&str],
    ) {
        let found = of_a_config_change(&fields(before), &fields(after));
        assert_eq!(found.iter().map(|edit| &edit.address).collect::<Vec<_>>(), at);
    }

    #[rstest]
    #[case::config("p", "q", Some("p"), "kubemeld", false, (true, None))]
    #[case::co_owned("p", "q", Some("p"), "other", false, (true, None))]
    #[case::drift("p", "p", Some("r"), "other", false, (false, Some(vec!["other"])))]
    #[case::both("p", "q", Some("r"), "other", false, (true, Some(vec!["other"])))]
    #[case::removed("p", "p", None, "kubemeld", false, (false, Some(vec![])))]
    #[case::blank_config("", "q", Some("p"), "kubemeld", true, (true, None))]
    #[case::blank_drift("", "p", Some("r"), "other", true, (false, Some(vec!["other"])))]
    fn distinguishes_a_config_change_from_drift(
        #[case] last_applied: &str,
        #[case] config: &str,
        #[case] live: Option<&str>,
        #[case] manager: &str,
        #[case] blank: bool,
        #[case] cause: (bool, Option<Vec<&str>>),
    ) {
        let metadata = json!({"managedFields": [{"manager": manager, "fieldsV1": {"f:text": {}}}]});
        let [last_applied, config, before] =
            [Some(last_applied), Some(config), live].map(|text| json!({"metadata": metadata, "text": text}));
        let versions =
            Versions { last_applied: &last_applied, config: &config, before: &before, after: &config };
        let found = edits(&schema(), versions, blank);
        let drift = found[0].drift.as_ref().map(|managers| managers.iter().map(String::as_str).collect());
        assert_eq!((found[0].configured, drift), cause);
    }

    proptest! {
        #![proptest_config(crate::base::seeded::cases(500))]

        /// A saved plan keeps its edits by address, so one that is missed or shared would go unreviewed.
        #[test]
        fn each_changed_field_has_an_edit_with_its_own_address(before in thing(), after in thing()) {
            let found = of_a_config_change(&before, &after);
            for name in ["text", "struct", "map", "keyed", "set", "atomic"] {
                prop_assert_eq!(found.iter().any(|edit| edit.address.starts_with(name)), before[name] != after[name]);
            }
            prop_assert_eq!(found.iter().map(|edit| &edit.address).collect::<BTreeSet<_>>().len(), found.len());
        }
    }
}
