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
/// The keys that a map may have for an image's registry, repository, tag and digest.
const PARTS: [&[&str]; 4] = [
    &["registry"],
    &["image", "repository", "newName", "name"],
    &["tag", "newTag", "imageTag"],
    &["digest", "sha"],
];
/// A removed image is compared with this many added ones, so that a huge list takes no longer than its length.
const MAX_CANDIDATES: usize = 200;
/// A longer text is no image's name.
const MAX_LENGTH: usize = 400;

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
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
    let mut old_images = images_in(before);
    let mut new_images = images_in(after);
    let mut changes = BTreeSet::new();
    for (place, removed) in &mut old_images {
        if let Some(added) = new_images.get_mut(place) {
            changes.extend(take_pairs(removed, added, |old, new| old == new));
            changes.extend(take_pairs(removed, added, |_, _| true));
        }
    }
    // An image has another place when its container is renamed.
    let mut removed = Vec::from_iter(old_images.into_values().flatten());
    let mut added = Vec::from_iter(new_images.into_values().flatten());
    changes.extend(take_pairs(&mut removed, &mut added, |old, new| old == new));
    changes.extend(take_pairs(&mut removed, &mut added, |old, new| repository_of(old) == repository_of(new)));
    changes.extend(removed.into_iter().map(|old| ImageChange { old, new: NONE.into() }));
    changes.extend(added.into_iter().map(|new| ImageChange { old: NONE.into(), new }));
    changes.retain(|change| change.old != change.new);

    // Many an operator chooses the image by a version alone.
    let version_of = |object: &Object| json::scalar_text(&object["spec"]["version"]);
    if is_custom
        && let (Some(old), Some(new)) = (version_of(before), version_of(after))
        && old != new
        && !changes.iter().any(|change| change.new.contains(&*new))
    {
        changes.insert(ImageChange { old: format!("version {old}"), new: format!("version {new}") });
    }
    changes.into_iter().collect()
}

/// Takes out each removed image together with the first added image that `belong_together` accepts.
fn take_pairs(
    removed: &mut Vec<String>,
    added: &mut Vec<String>,
    belong_together: impl Fn(&str, &str) -> bool,
) -> Vec<ImageChange> {
    let mut pairs = Vec::new();
    for old in std::mem::take(removed) {
        match added.iter().take(MAX_CANDIDATES).position(|new| belong_together(&old, new)) {
            Some(position) => pairs.push(ImageChange { old, new: added.remove(position) }),
            None => removed.push(old),
        }
    }
    pairs
}

/// An image's name without its tag and digest.
fn repository_of(image: &str) -> &str {
    let name = image.split('@').next().unwrap_or(image);
    match name.rsplit_once(':') {
        Some((repository, tag)) if !tag.contains('/') => repository,
        _ => name,
    }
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
        Value::String(text) if is_image_key && may_be_an_image(text) => {
            images.entry(place.into()).or_default().push(text.clone());
        }
        Value::String(text) => {
            if let Some((repository, image)) = image_within(text) {
                images.entry(format!("{place} {repository}")).or_default().push(image.into());
            }
        }
        Value::Object(fields) => {
            let whole = image_of_parts(value, is_image_key);
            for (name, field) in fields {
                if whole.is_some() && PARTS.iter().any(|names| names.contains(&name.as_str())) {
                    continue;
                }
                // The entries of a map `images` are images, whatever their names.
                let field_key = if lower_case.ends_with("images") { key } else { name };
                add_images(field_key, field, &format!("{place}.{name}"), images);
            }
            if let Some(image) = whole {
                images.entry(format!("{place}.image")).or_default().push(image);
            }
        }
        Value::Array(items) => {
            for item in items {
                add_images(key, item, &format!("{place}[{}]", json::text(&item["name"])), images);
            }
        }
        Value::Null | Value::Bool(_) | Value::Number(_) => {}
    }
}

/// Whether the text of a field with an image's key is no switch, path or sentence. It may be a mask, such as `*** (before)`.
fn may_be_an_image(text: &str) -> bool {
    let is_one_word = !text.contains(char::is_whitespace) || text.starts_with("*** (");
    is_one_word && !["", "true", "false"].contains(&text) && !text.starts_with('/') && !text.contains("://")
}

/// The image that a map gives in parts, as the values of charts do. The map has an image's key, or else a field `image`.
fn image_of_parts(map: &Value, is_image_key: bool) -> Option<String> {
    let part = |names: &[&str]| {
        names.iter().filter_map(|name| json::scalar_text(&map[name])).find(|text| !text.is_empty())
    };
    let [registry, repository, tag, digest] = PARTS.map(part);
    let has_a_version = tag.is_some() || digest.is_some();
    let is_an_image = if is_image_key {
        has_a_version || map["repository"].is_string()
    } else {
        has_a_version && map["image"].is_string()
    };
    if !is_an_image {
        return None;
    }
    let mut image = repository.map_or("…".into(), String::from);
    if let Some(registry) = registry {
        image = format!("{registry}/{image}");
    }
    for (sign, version) in [(':', tag), ('@', digest)] {
        if let Some(version) = version {
            image += &format!("{sign}{version}");
        }
    }
    Some(image)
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
    #[case::renamed("c: [{name: a, image: 'web:1'}]", "c: [{name: b, image: 'web:1'}]", "")]
    #[case::renamed_and_new(
        "c: [{name: a, image: 'web:1'}]",
        "c: [{name: b, image: 'web:2'}]",
        "web:1 > web:2"
    )]
    #[case::masked("image: '*** (before)'", "image: '***'", "*** (before) > ***")]
    #[case::switch_and_path(
        "{pullImages: 'true', topImage: /a.png}",
        "{pullImages: 'false', topImage: /b.png}",
        ""
    )]
    #[case::tag_alone("image: {tag: v1}", "image: {tag: v2}", "…:v1 > …:v2")]
    #[case::tag_beside("{image: a, tag: v1}", "{image: a, tag: v2}", "a:v1 > a:v2")]
    #[case::kustomize("images: [{name: a, newTag: v1}]", "images: [{name: a, newTag: v2}]", "a:v1 > a:v2")]
    #[case::map_of_images(
        "images: {web: 'org/web:1'}",
        "images: {web: 'org/web:2'}",
        "org/web:1 > org/web:2"
    )]
    #[case::version_and_sidecar(
        "{version: 7, image: 'a:1'}",
        "{version: 8, image: 'a:2'}",
        "a:1 > a:2, version 7 > version 8"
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
