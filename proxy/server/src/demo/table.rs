//! Draws a result as a table.

use super::client::Answer;

/// A longer result is shown by this many rows from each end.
const ROWS_AT_EACH_END: usize = 2;

pub fn lines(answer: &Answer) -> Vec<String> {
    let Answer { columns, rows, .. } = answer;
    let gap = vec!["⋮".to_owned(); columns.len()];
    let mut shown: Vec<&Vec<String>> = rows.iter().collect();
    if rows.len() > 2 * ROWS_AT_EACH_END + 1 {
        shown.splice(ROWS_AT_EACH_END..rows.len() - ROWS_AT_EACH_END, [&gap]);
    }

    let mut widths = vec![0; columns.len()];
    for row in shown.iter().chain([&columns]) {
        for (width, cell) in widths.iter_mut().zip(*row) {
            *width = cell.chars().count().max(*width);
        }
    }
    let rule = |left, middle, right| {
        let bars: Vec<String> = widths.iter().map(|width| "─".repeat(width + 2)).collect();
        format!("{left}{}{right}", bars.join(middle))
    };
    let line = |row: &Vec<String>| {
        let cells = row.iter().zip(&widths).map(|(cell, &width)| format!(" {cell:width$} │"));
        format!("│{}", cells.collect::<String>())
    };

    let mut lines = vec![rule("┌", "┬", "┐"), line(columns), rule("├", "┼", "┤")];
    lines.extend(shown.into_iter().map(line));
    lines.push(rule("└", "┴", "┘"));
    lines
}
