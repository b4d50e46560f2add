//! Reads the options of `helmTemplate` and `kustomizeBuild`, and the capabilities of `parseHelmChart`.

use serde_json::{Map, Value};

use crate::base::diagnostic::{clip, did_you_mean};
use crate::external::helm::Release;
use crate::format::json::{self, entries, text};

/// What an option's value must be, unless it is null.
#[derive(Clone, Copy)]
pub enum Type {
    Boolean,
    String,
    Strings,
    Object,
}

/// The names and the types of a function's options.
pub type Known = [(&'static str, Type)];

pub const OF_HELM_TEMPLATE: &Known = &[
    ("apiVersions", Type::Strings),
    ("calledFrom", Type::String),
    ("includeCrds", Type::Boolean),
    ("kubeVersion", Type::String),
    ("nameFormat", Type::String),
    ("namespace", Type::String),
    ("noHooks", Type::Boolean),
    ("skipTests", Type::Boolean),
    ("values", Type::Object),
];
pub const OF_KUSTOMIZE_BUILD: &Known = &[("calledFrom", Type::String), ("nameFormat", Type::String)];
const CAPABILITIES: &Known =
    &[("APIVersions", Type::Strings), ("HelmVersion", Type::Object), ("KubeVersion", Type::Object)];
const KUBE_VERSION: &Known = &[("Major", Type::String), ("Minor", Type::String), ("Version", Type::String)];

impl Type {
    fn fits(self, value: &Value) -> bool {
        match self {
            Self::Boolean => value.is_boolean(),
            Self::String => value.is_string(),
            Self::Strings => value.as_array().is_some_and(|items| items.iter().all(Value::is_string)),
            Self::Object => value.is_object(),
        }
    }

    fn describe(self) -> &'static str {
        match self {
            Self::Boolean => "true or false",
            Self::String => "a string",
            Self::Strings => "an array of strings",
            Self::Object => "an object",
        }
    }
}

/// Fails, and names the option, unless each of `options` is `known` and of its type. No value is quoted.
pub fn check(options: &Value, known: &Known) -> Result<(), String> {
    let Value::Object(options) = options else {
        return Err(format!("the options must be an object, not {}", json::describe(options)));
    };
    for (name, value) in options {
        let Some((_, wanted)) = known.iter().find(|(known, _)| known == name) else {
            let names = Vec::from_iter(known.iter().map(|(name, _)| *name));
            let hint = did_you_mean(name, names.iter().copied())
                .unwrap_or_else(|| format!("they are {}", names.join(", ")));
            return Err(format!("`{}` is not an option; {hint}", clip(name, 100)));
        };
        if value.is_null() || wanted.fits(value) {
            continue;
        }
        let mut error = format!("the option `{name}` must be {}", wanted.describe());
        match (wanted, value) {
            (Type::Strings, Value::Array(_)) => {}
            (Type::Object, Value::Array(_)) => {
                error += ", not an array; parseYaml gives one for a file that has `---`, so take its document with [0]";
            }
            _ => error += &format!(", not {}", json::describe(value)),
        }
        return Err(error);
    }
    Ok(())
}

/// The release that the checked `options` of `helmTemplate` describe.
pub fn release_of_options(name: &str, options: &Value) -> Release {
    Release {
        name: name.into(),
        values: options["values"].as_object().cloned().unwrap_or_default(),
        namespace: unless_empty(text(&options["namespace"])),
        kube_version: unless_empty(text(&options["kubeVersion"])),
        api_versions: strings(&options["apiVersions"]),
        skip_crds: options["includeCrds"] == false,
        no_hooks: options["noHooks"] == true,
        skip_tests: options["skipTests"] == true,
    }
}

/// The release that the arguments of `parseHelmChart` describe.
pub fn release_of_arguments(
    name: &str,
    namespace: &str,
    values: Value,
    capabilities: &Value,
) -> Result<Release, String> {
    let arguments =
        Map::from_iter([("values".into(), values), ("capabilities".into(), capabilities.clone())]).into();
    check(&arguments, &[("values", Type::Object), ("capabilities", Type::Object)])?;
    for (object, known) in [(capabilities, CAPABILITIES), (&capabilities["KubeVersion"], KUBE_VERSION)] {
        if !object.is_null() {
            check(object, known).map_err(|cause| format!("capabilities: {cause}"))?;
        }
    }
    Ok(Release {
        namespace: unless_empty(namespace),
        kube_version: unless_empty(text(&capabilities["KubeVersion"]["Version"])),
        api_versions: strings(&capabilities["APIVersions"]),
        ..release_of_options(name, &arguments)
    })
}

fn unless_empty(text: &str) -> Option<String> {
    if text.is_empty() { None } else { Some(text.into()) }
}

fn strings(list: &Value) -> Vec<String> {
    entries(list).iter().map(|item| text(item).into()).collect()
}

#[cfg(test)]
mod tests {
    use rstest::rstest;
    use serde_json::json;

    use super::*;

    #[rstest]
    #[case(json!({"value": {}}), "`value` is not an option; did you mean `values`?")]
    #[case(json!({"repository": "a"}), "`repository` is not an option; they are apiVersions, ")]
    #[case(json!({"includeCrds": "false"}), "the option `includeCrds` must be true or false, not a string")]
    #[case(json!({"kubeVersion": 1.29}), "the option `kubeVersion` must be a string, not a number")]
    #[case(json!({"apiVersions": [1]}), "the option `apiVersions` must be an array of strings")]
    #[case(json!({"values": [{}]}), "the option `values` must be an object, not an array; parseYaml")]
    #[case(json!([]), "the options must be an object, not a list")]
    fn a_wrong_option_is_named(#[case] options: Value, #[case] wanted: &str) {
        let error = check(&options, OF_HELM_TEMPLATE).unwrap_err();
        assert!(error.starts_with(wanted), "{error}");
    }

    #[test]
    fn a_null_option_is_not_set() {
        assert_eq!(check(&json!({"values": null, "namespace": null}), OF_HELM_TEMPLATE), Ok(()));
    }
}
