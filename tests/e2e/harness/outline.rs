//! An object in the lines that `diff` numbers its hunks by, so that a test can apply those.

use serde_json::Value;

/// Scalars are written as JSON, so only the number and the order of the lines are the same as `diff`'s.
pub fn lines(value: &Value) -> Vec<String> {
    match value {
        Value::Object(fields) if !fields.is_empty() => {
            let mut fields: Vec<_> = fields.iter().collect();
            fields.sort_by_key(|(name, _)| rank(name));
            fields.into_iter().flat_map(|(name, value)| field(name, value)).collect()
        }
        Value::Array(items) if !items.is_empty() => {
            items.iter().flat_map(|item| after("- ", lines(item))).collect()
        }
        Value::String(text) if text.contains('\n') => {
            let header = if text.ends_with("\n\n") {
                "|+"
            } else if text.ends_with('\n') {
                "|"
            } else {
                "|-"
            };
            [header].into_iter().chain(text.lines()).map(String::from).collect()
        }
        other => vec![other.to_string()],
    }
}

fn field(name: &str, value: &Value) -> Vec<String> {
    let (key, inner) = (format!("{}:", Value::from(name)), lines(value));
    match value {
        Value::Object(fields) if !fields.is_empty() => after("", [vec![key], inner].concat()),
        Value::Array(items) if !items.is_empty() => [vec![key], inner].concat(),
        _ => after(&(key + " "), inner),
    }
}

/// The first line follows `lead`, and the others are indented.
fn after(lead: &str, lines: Vec<String>) -> Vec<String> {
    lines
        .iter()
        .enumerate()
        .map(|(index, line)| format!("{}{line}", if index == 0 { lead } else { "  " }))
        .collect()
}

/// Signs come first, then numbers by value, then letters.
fn rank(name: &str) -> Vec<(u8, u64)> {
    let runs = name.as_bytes().chunk_by(|a, b| a.is_ascii_digit() && b.is_ascii_digit());
    runs.map(|run| match str::from_utf8(run).ok().and_then(|digits| digits.parse().ok()) {
        Some(number) => (1, number),
        None => (2 * u8::from(run[0].is_ascii_alphabetic()), run[0].into()),
    })
    .collect()
}

/// `old`, as the hunks of a unified diff change it.
pub fn patched(old: &[String], diff: &[&str]) -> String {
    let (mut new, mut taken) = (Vec::new(), 0);
    for line in diff.iter().skip_while(|line| !line.starts_with("@@")) {
        match line.split_at(1) {
            ("@", header) => {
                let start =
                    header.split(['-', ',', ' ']).nth(2).unwrap().parse::<usize>().unwrap().saturating_sub(1);
                new.extend(old[taken..start].iter().map(String::as_str));
                taken = start;
            }
            ("+", text) => new.push(text),
            ("-", _) => taken += 1,
            (_, text) => {
                new.push(if text.ends_with('…') { &old[taken] } else { text });
                taken += 1;
            }
        }
    }
    new.extend(old[taken..].iter().map(String::as_str));
    new.join("\n") + "\n"
}
