//! Makes a diff smaller without dropping a changed line.

/// Each hunk without the indentation that all its lines share.
pub fn hunks(lines: &[String]) -> Vec<String> {
    let is_content = |line: &String| line.starts_with(['+', '-', ' ']);
    let indent = |line: &String| line[1..].bytes().take_while(|byte| *byte == b' ').count();
    let hunks = lines.chunk_by(|_, next| !next.starts_with('@')).flat_map(|hunk| {
        let shared = hunk.iter().filter(|line| is_content(line)).map(indent).min().unwrap_or(0);
        hunk.iter().map(move |line| {
            if is_content(line) { format!("{}{}", &line[..1], &line[1 + shared..]) } else { line.clone() }
        })
    });
    hunks.collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_change_of_indentation_still_shows() {
        let lines = Vec::from_iter("# a|@@|-  b|+    b|@@|+ c".split('|').map(String::from));
        assert_eq!(super::hunks(&lines).join("|"), "# a|@@|-b|+  b|@@|+c");
    }
}
