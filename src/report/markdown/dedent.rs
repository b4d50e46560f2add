//! Makes a diff smaller without dropping a changed line.

/// Removes from each hunk the indentation that all its lines share.
pub fn hunks(lines: &[String]) -> Vec<String> {
    let mut dedented = Vec::with_capacity(lines.len());
    for hunk in lines.chunk_by(|_, next| !next.starts_with('@')) {
        let shared = hunk.iter().filter_map(|line| indentation(line)).min().unwrap_or(0);
        for line in hunk {
            if indentation(line).is_some() {
                let (sign, text) = line.split_at(1);
                dedented.push(format!("{sign}{}", &text[shared..]));
            } else {
                dedented.push(line.clone());
            }
        }
    }
    dedented
}

/// How many spaces follow the sign of a line. A header or a remark has no sign, and gives `None`.
fn indentation(line: &str) -> Option<usize> {
    let text = line.strip_prefix(['+', '-', ' '])?;
    Some(text.bytes().take_while(|byte| *byte == b' ').count())
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_change_of_indentation_still_shows() {
        let lines = Vec::from_iter("# a|@@|-  b|+    b|@@|+ c".split('|').map(String::from));
        assert_eq!(super::hunks(&lines).join("|"), "# a|@@|-b|+  b|@@|+c");
    }
}
