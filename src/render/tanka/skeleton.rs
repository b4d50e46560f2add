//! The files of a new environment, as Tanka would open them.

use serde_json::Value;

use super::{ENTRY, SPEC};

/// What a new environment is to say of itself.
pub struct Skeleton {
    /// The environment's path from the top of its project.
    pub name: String,
    /// What sets its Tanka label apart from that of the same path in another project.
    pub id: String,
    pub namespace: String,
    pub server: Option<String>,
    pub context_names: Vec<String>,
    pub injects_labels: bool,
    pub is_inline: bool,
}

impl Skeleton {
    /// The name and the text of each file.
    pub fn files(&self) -> Vec<(&'static str, String)> {
        if self.is_inline {
            return vec![(ENTRY, self.as_jsonnet())];
        }
        vec![(ENTRY, "{}\n".into()), (SPEC, self.as_json())]
    }

    /// The fields of the spec, in Tanka's order.
    fn spec(&self) -> Vec<(&'static str, Value)> {
        let mut fields = Vec::new();
        if let Some(server) = &self.server {
            fields.push(("apiServer", server.as_str().into()));
        }
        if !self.context_names.is_empty() {
            fields.push(("contextNames", self.context_names.clone().into()));
        }
        fields.push(("namespace", self.namespace.as_str().into()));
        fields.push(("injectLabels", self.injects_labels.into()));
        fields.push((
            "tankaEnvLabelFromFields",
            [".metadata.name", ".metadata.namespace", ".metadata.labels.id"].into(),
        ));
        fields
    }

    fn as_json(&self) -> String {
        let spec = Vec::from_iter(self.spec().iter().map(|(name, value)| format!("    \"{name}\": {value}")));
        format!(
            "{{\n  \"apiVersion\": \"tanka.dev/v1alpha1\",\n  \"kind\": \"Environment\",\n  \
            \"metadata\": {{\n    \"name\": {},\n    \"labels\": {{ \"id\": \"{}\" }}\n  }},\n  \"spec\": {{\n{}\n  }}\n}}\n",
            Value::from(self.name.as_str()),
            self.id,
            spec.join(",\n")
        )
    }

    fn as_jsonnet(&self) -> String {
        let spec = self
            .spec()
            .iter()
            .map(|(name, value)| format!("    {name}: {},\n", literal(value)))
            .collect::<String>();
        format!(
            "{{\n  apiVersion: 'tanka.dev/v1alpha1',\n  kind: 'Environment',\n  \
            metadata: {{\n    name: {},\n    labels: {{ id: '{}' }},\n  }},\n  spec: {{\n{spec}  }},\n  data: {{}},\n}}\n",
            literal(&self.name.as_str().into()),
            self.id
        )
    }
}

/// `value` as Jsonnet, with the quotes that `jsonnetfmt` prefers.
pub fn literal(value: &Value) -> String {
    if let Value::Array(items) = value {
        return format!("[{}]", Vec::from_iter(items.iter().map(literal)).join(", "));
    }
    let json = value.to_string();
    if json.contains(['\'', '\\']) { json } else { json.replace('"', "'") }
}
