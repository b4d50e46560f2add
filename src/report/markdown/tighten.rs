//! Makes a diff smaller without dropping a changed line.

const GAP: &str = " …";

/// Without the unchanged lines that are more than `context` from a changed one.
pub fn with_context(lines: &[String], context: usize) -> Vec<String> {
    let is_near_a_change = |index: usize| {
        let mut around = lines.iter().take(index + context + 1).skip(index.saturating_sub(context));
        around.any(|line| line.starts_with(['+', '-']))
    };
    let mut kept: Vec<String> = Vec::new();
    for (index, line) in lines.iter().enumerate() {
        let resumes =
            lines.get(index + 1).is_some_and(|next| !next.starts_with('@')) && is_near_a_change(index + 1);
        if !line.starts_with(' ') || is_near_a_change(index) {
            kept.push(line.clone());
        } else if resumes && kept.last().is_some_and(|last| !last.starts_with('@')) {
            kept.push(GAP.into());
        }
    }
    kept
}

/// Each hunk without the indentation that all its lines share.
pub fn dedented(lines: &[String]) -> Vec<String> {
    let is_content = |line: &String| line.starts_with(['+', '-', ' ']) && line != GAP;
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
    #[rstest::rstest]
    #[case(1, "@@| b|-c| d| …| f|+g| h|@@| k|-l")]
    #[case(0, "@@|-c| …|+g|@@|-l")]
    fn context_gives_way_and_a_gap_shows(#[case] context: usize, #[case] kept: &str) {
        let lines = Vec::from_iter("@@| a| b|-c| d| e| f|+g| h| i|@@| j| k|-l".split('|').map(String::from));
        assert_eq!(super::with_context(&lines, context).join("|"), kept);
    }

    #[test]
    fn a_change_of_indentation_still_shows() {
        let lines = Vec::from_iter("# a|@@|-  b| …|+    b|@@|+ c".split('|').map(String::from));
        assert_eq!(super::dedented(&lines).join("|"), "# a|@@|-b| …|+  b|@@|+c");
    }
}
