//! Finds the images that a change replaces. A custom resource has no fixed place for them, so they are known by their keys and form.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::view::View;
use crate::format::json;
use crate::object::{Object, is_built_in};
use crate::plan::Action;

/// What stands for the image of a container that is added or removed.
const NONE: &str = "(none)";
/// A longer text is no image's name.
const MAX_LENGTH: usize = 400;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ImageChange {
    pub old: String,
    pub new: String,
}

/// The images of an object, by the place that each has. A list's entry is known by its name, so that it may move.
type Images = BTreeMap<String, Vec<String>>;

/// The images that `view` replaces, each change once.
pub fn changes_of(view: &View) -> Vec<ImageChange> {
    if !matches!(view.action, Action::Update | Action::Recreate) {
        return Vec::new();
    }
    let after = view.after.object();
    if after.is_secret() || view.object_ref.resource.is("apiextensions.k8s.io", "CustomResourceDefinition") {
        return Vec::new();
    }
    between(&view.before.object(), &after, !is_built_in(view.object_ref.resource.group()))
}

fn between(before: &Object, after: &Object, is_custom: bool) -> Vec<ImageChange> {
    let mut old = images_in(before);
    let mut new = images_in(after);
    let mut changes = BTreeSet::new();
    for place in BTreeSet::from_iter(old.keys().chain(new.keys()).cloned()) {
        let old = old.remove(&place).unwrap_or_default();
        let new = new.remove(&place).unwrap_or_default();
        let mut removed = old.iter().filter(|image| !new.contains(image));
        let mut added = new.iter().filter(|image| !old.contains(image));
        loop {
            let (old, new) = match (removed.next(), added.next()) {
                (None, None) => break,
                (old, new) => (old.map_or(NONE, String::as_str), new.map_or(NONE, String::as_str)),
            };
            changes.insert(ImageChange { old: old.into(), new: new.into() });
        }
    }
    // Many an operator chooses the image by a version alone.
    let version_of =
        |object: &Object| Some(format!("version {}", json::scalar_text(&object["spec"]["version"])?));
    if is_custom
        && changes.is_empty()
        && let (Some(old), Some(new)) = (version_of(before), version_of(after))
        && old != new
    {
        changes.insert(ImageChange { old, new });
    }
    changes.into_iter().collect()
}

fn images_in(object: &Object) -> Images {
    let mut images = Images::new();
    for (key, value) in object.as_object().into_iter().flatten().filter(|(key, _)| *key != "metadata") {
        add_images(key, value, key, &mut images);
    }
    images
}

/// Adds the images in `value`, which is at `place`, and is the field `key` or an entry of it.
fn add_images(key: &str, value: &Value, place: &str, images: &mut Images) {
    let lower_case = key.to_lowercase();
    let is_image_key = ["image", "imagename", "images"].iter().any(|ending| lower_case.ends_with(ending));
    match value {
        Value::String(text) if text.len() > MAX_LENGTH => {}
        Value::String(text) if is_image_key && !text.is_empty() && !text.contains(char::is_whitespace) => {
            images.entry(place.into()).or_default().push(text.clone());
        }
        Value::String(text) => {
            if let Some((repository, image)) = image_within(text) {
                images.entry(format!("{place} {repository}")).or_default().push(image.into());
            }
        }
        Value::Object(fields) => match image_of_parts(value) {
            Some(image) if is_image_key => images.entry(place.into()).or_default().push(image),
            _ => fields
                .iter()
                .for_each(|(key, field)| add_images(key, field, &format!("{place}.{key}"), images)),
        },
        Value::Array(items) => {
            for item in items {
                add_images(key, item, &format!("{place}[{}]", json::text(&item["name"])), images);
            }
        }
        Value::Null | Value::Bool(_) | Value::Number(_) => {}
    }
}

/// The image that a map gives in parts, as the values of charts do.
fn image_of_parts(map: &Value) -> Option<String> {
    let part = |name: &str| json::scalar_text(&map[name]).filter(|text| !text.is_empty());
    let mut image =
        Vec::from_iter([part("registry"), part("repository").or(part("name"))].into_iter().flatten())
            .join("/");
    for (sign, name) in [(':', "tag"), ('@', "digest")] {
        if let Some(version) = part(name) {
            image += &format!("{sign}{version}");
        }
    }
    let is_an_image = ["repository", "tag", "digest"].iter().any(|name| part(name).is_some());
    if is_an_image { Some(image) } else { None }
}

/// The repository and the whole name of an image with its registry and version, alone or as the value of a flag.
fn image_within(text: &str) -> Option<(&str, &str)> {
    static IMAGE: LazyLock<Regex> = LazyLock::new(|| {
        let pattern =
            r"(?-u)^(?:--?[\w.-]+=)?(([\w-]+(?:\.[\w-]+)+(?::\d+)?(?:/[a-z0-9][a-z0-9._-]*)+)[:@][\w.:@-]+)$";
        Regex::new(pattern).expect("a fixed pattern")
    });
    if !text.contains(':') || !text.contains('/') {
        return None;
    }
    let found = IMAGE.captures(text)?;
    Some((found.get(2)?.as_str(), found.get(1)?.as_str()))
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;
    use crate::format::yaml;

    #[rstest]
    #[case::container("c: [{name: a, image: 'web:1'}]", "c: [{name: a, image: 'web:2'}]", "web:1 > web:2")]
    #[case::moved(
        "c: [{name: a, image: x}, {name: b, image: z}]",
        "c: [{name: b, image: z}, {name: a, image: x}]",
        ""
    )]
    #[case::added("c: [{name: a, image: x}]", "c: [{name: b, image: z}, {name: a, image: x}]", "(none) > z")]
    #[case::other_keys(
        "{imageName: 'pg:1', initImage: a}",
        "{imageName: 'pg:2', initImage: b}",
        "a > b, pg:1 > pg:2"
    )]
    #[case::parts("image: {repository: a, tag: 1}", "image: {repository: a, tag: 2}", "a:1 > a:2")]
    #[case::flag(
        "args: [-v, '--reloader=r.test/a:1']",
        "args: ['--reloader=r.test/a:2']",
        "r.test/a:1 > r.test/a:2"
    )]
    #[case::no_image(
        "{url: 'https://a.test/b:1', imagePullPolicy: a}",
        "{url: 'https://a.test/b:2', imagePullPolicy: b}",
        ""
    )]
    #[case::version_alone("version: 8.1.0", "version: 8.2.0", "version 8.1.0 > version 8.2.0")]
    #[case::version_and_image("{version: 1, image: 'a:1'}", "{version: 2, image: 'a:2'}", "a:1 > a:2")]
    fn images_are_found_wherever_a_spec_has_them(
        #[case] before: &str,
        #[case] after: &str,
        #[case] expected: &str,
    ) {
        let object = |spec| Object(serde_json::json!({"spec": yaml::read(spec).unwrap()[0]}));
        let changes = between(&object(before), &object(after), true);
        let found = Vec::from_iter(changes.iter().map(|change| format!("{} > {}", change.old, change.new)));
        assert_eq!(found.join(", "), expected);
    }
}
