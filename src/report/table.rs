//! Lays out text in columns.

use super::printable;

/// The spaces between two columns.
const GAP: usize = 3;

/// Lays out `rows`, one to a line, in columns that are as wide as their widest cell. A heading is simply the first row.
pub fn text<const N: usize>(rows: impl IntoIterator<Item = [String; N]>) -> String {
    let on_one_line = |cell: String| printable(&cell.replace(['\n', '\t'], " "));
    let rows = Vec::from_iter(rows.into_iter().map(|row| row.map(on_one_line)));
    let mut widths = [GAP; N];
    for row in &rows {
        for (width, cell) in widths.iter_mut().zip(row) {
            *width = (*width).max(cell.chars().count() + GAP);
        }
    }
    let mut out = String::new();
    for row in &rows {
        let line: String = row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}")).collect();
        out += line.trim_end();
        out.push('\n');
    }
    out
}
