//! Streams as Go's decoders divide them: at `---` lines, before any parsing.
//! So a comment above the first line of dashes counts as a document, and a null one.

use serde_json::Value;

use super::Flavour;
use super::read::read_part;

/// For `std.parseYaml`: an array if there is any `---` line, or else the one value.
pub fn read_as_jsonnet(text: &str) -> Result<Value, String> {
    let is_marker = |line: &str| {
        line.strip_prefix("---").is_some_and(|rest| rest.is_empty() || rest.starts_with([' ', '\t']))
    };
    let mut documents = read_parts(text, is_marker, true)?;
    Ok(if text.lines().any(is_marker) { documents.into() } else { documents.pop().unwrap_or_default() })
}

/// For the library's `parseYaml`. A `---` line that ends a document starts none.
pub fn read_as_kubecfg(text: &str) -> Result<Vec<Value>, String> {
    let is_marker = |line: &str| {
        line.strip_prefix("---").map(str::trim).is_some_and(|rest| rest.is_empty() || rest.starts_with('#'))
    };
    read_parts(text, is_marker, false)
}

fn read_parts(text: &str, is_marker: impl Fn(&str) -> bool, keep_marker: bool) -> Result<Vec<Value>, String> {
    let mut parts = vec![(0, String::new())];
    for (index, line) in text.lines().enumerate() {
        if is_marker(line) && parts.last().is_some_and(|(_, part)| !part.is_empty()) {
            parts.push((index + usize::from(!keep_marker), String::new()));
            if !keep_marker {
                continue;
            }
        }
        if let Some((_, part)) = parts.last_mut() {
            part.extend([line, "\n"]);
        }
    }
    let mut copied = 0;
    let parts = parts.iter().filter(|(_, part)| !part.is_empty());
    parts
        .map(|(above, part)| {
            Ok(read_part(Flavour::Kubectl, part, *above, &mut copied)?.into_iter().next().unwrap_or_default())
        })
        .collect()
}

#[cfg(test)]
mod tests {
    use rstest::rstest;
    use serde_json::json;

    use super::*;

    #[rstest]
    #[case("", json!(null), json!([]))]
    #[case("a", json!("a"), json!(["a"]))]
    #[case("---\na", json!(["a"]), json!(["a"]))]
    #[case("# title\n---\na", json!([null, "a"]), json!([null, "a"]))]
    #[case("a\n---\n", json!(["a", null]), json!(["a"]))]
    #[case("a\n---\n---\nb", json!(["a", null, "b"]), json!(["a", "b"]))]
    fn counts_documents_as_go_does(#[case] text: &str, #[case] jsonnet: Value, #[case] kubecfg: Value) {
        assert_eq!(read_as_jsonnet(text), Ok(jsonnet));
        assert_eq!(read_as_kubecfg(text).map(Value::from), Ok(kubecfg));
    }

    #[test]
    fn counts_lines_from_the_start_of_the_stream() {
        let text = "a: 1\n---\nb: 2\nc: .inf";
        assert!(read_as_jsonnet(text).unwrap_err().starts_with("line 4:"));
        assert!(read_as_kubecfg(text).unwrap_err().starts_with("line 4:"));
    }
}
