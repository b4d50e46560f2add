//! Columns of text.

use super::printable;

/// The first row is the heading.
pub fn text<const N: usize>(rows: impl IntoIterator<Item = [String; N]>) -> String {
    let rows = Vec::from_iter(
        rows.into_iter().map(|row| row.map(|cell| printable(&cell.replace(['\n', '\t'], " ")))),
    );
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0) + 3;
    let widths: [usize; N] = std::array::from_fn(width);
    let line = |row: &[String; N]| {
        let cells: String = row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}")).collect();
        format!("{}\n", cells.trim_end())
    };
    rows.iter().map(line).collect()
}
