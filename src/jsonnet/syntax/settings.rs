//! Recognises the hidden field in which a config names its cluster, and typos in its name.

use super::{Expression, FieldDefinition, Program};

/// The name of the hidden field in which a config names its cluster.
pub const SETTINGS: &str = "kubemeld";

/// Whether `name` is at most `limit` typos from [`SETTINGS`]. Letter case and punctuation do not count.
pub fn resembles_settings(name: &str, limit: usize) -> bool {
    let letters = name.chars().filter(char::is_ascii_alphanumeric).map(|letter| letter.to_ascii_lowercase());
    if letters.clone().count().abs_diff(SETTINGS.len()) > limit {
        return false;
    }
    strsim::damerau_levenshtein(&String::from_iter(letters), SETTINGS) <= limit
}

impl Program {
    /// Whether the field is hidden, and is named [`SETTINGS`] or nearly so.
    pub fn may_be_settings(&self, field: &FieldDefinition) -> bool {
        field.colons == 2 && field.computed.is_none() && resembles_settings(&self.string(field.name), 2)
    }

    /// Whether any hidden field's name is nearly [`SETTINGS`].
    pub fn has_misspelt_settings(&self) -> bool {
        let is_misspelt =
            |field: &FieldDefinition| self.may_be_settings(field) && self.string(field.name) != SETTINGS;
        self.tree.ids().any(|id| match &self.tree[id].form {
            Expression::Object(object) => object.fields.iter().any(is_misspelt),
            _ => false,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn typos_are_counted_without_case_or_punctuation() {
        let cases = [
            ("KubeMeld", Some(0)),
            ("_kube_meld", Some(0)),
            ("kubmeld", Some(1)),
            ("kubemled", Some(1)),
            ("kubemelds", Some(1)),
            ("cubemelt", Some(2)),
            ("kubelet", None),
            ("kubecfg", None),
            ("", None),
        ];
        for (name, typos) in cases {
            assert_eq!((0..=2).find(|limit| resembles_settings(name, *limit)), typos, "{name}");
        }
    }
}
