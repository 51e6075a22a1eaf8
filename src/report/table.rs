//! Aligned columns that fit a width. Every cell is escaped.

use std::fmt::Write;

use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use super::style::FAINT;
use crate::text::escape;

const INDENT: usize = 2;
const GAP: usize = 2;
/// Names are never cut to less than this.
const MIN_NAME_WIDTH: usize = 12;
/// A longer cell pushes the rest of its own row along, rather than widening every row.
const MAX_PADDED_WIDTH: usize = 120;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Fit {
    /// Always shown whole.
    Whole,
    /// Aligned to the right.
    Number,
    /// Loses its middle when the table is too wide.
    Name,
}

pub struct Table<const N: usize> {
    fits: [Fit; N],
    /// The header first.
    rows: Vec<[String; N]>,
}

impl<const N: usize> Table<N> {
    pub fn new(columns: [(&str, Fit); N]) -> Self {
        Self { fits: columns.map(|(_, fit)| fit), rows: vec![columns.map(|(title, _)| title.to_owned())] }
    }

    pub fn row(&mut self, cells: [String; N]) {
        self.rows.push(cells.map(|cell| match escape(&cell) {
            std::borrow::Cow::Owned(escaped) => escaped,
            _ => cell,
        }));
    }

    /// Columns with nothing under their title are left out, and so is a table without rows.
    pub fn write(&self, out: &mut String, limit: Option<usize>) {
        let widths = self.widths(limit);
        for (index, row) in self.rows.iter().enumerate().filter(|_| self.rows.len() > 1) {
            let style = if index == 0 { FAINT } else { anstyle::Style::new() };
            let _ = write!(out, "{style}");
            // Spaces are written only before text, so that no line ends in any.
            let mut spaces = INDENT;
            for ((cell, width), fit) in row.iter().zip(widths).zip(self.fits).filter(|((_, width), _)| *width > 0) {
                let cut = (limit.is_some() && fit == Fit::Name && columns(cell) > width).then(|| elide(cell, width));
                let cell = cut.as_ref().unwrap_or(cell);
                let padding = width.saturating_sub(columns(cell));
                let (before, after) = if fit == Fit::Number { (padding, 0) } else { (0, padding) };
                spaces += before;
                if !cell.is_empty() {
                    out.extend(std::iter::repeat_n(' ', std::mem::take(&mut spaces)));
                    out.push_str(cell);
                }
                spaces += after + GAP;
            }
            let _ = writeln!(out, "{style:#}");
        }
    }

    fn widths(&self, limit: Option<usize>) -> [usize; N] {
        let mut widths: [usize; N] = std::array::from_fn(|column| {
            match self.rows[1..].iter().map(|row| columns(&row[column])).max().unwrap_or(0) {
                0 => 0,
                widest => widest.max(columns(&self.rows[0][column])).min(MAX_PADDED_WIDTH),
            }
        });
        let used: usize = widths.iter().filter(|&&width| width > 0).map(|width| width + GAP).sum();
        for _ in 0..limit.map_or(0, |limit| (INDENT + used).saturating_sub(limit.saturating_add(GAP))) {
            let names = widths.iter_mut().zip(self.fits).filter(|(_, fit)| *fit == Fit::Name);
            match names.map(|(width, _)| width).max() {
                Some(widest) if *widest > MIN_NAME_WIDTH => *widest -= 1,
                _ => break,
            }
        }
        widths
    }
}

fn columns(text: &str) -> usize {
    if text.is_ascii() { text.len() } else { text.width() }
}

/// Keeps both ends, since names that share a scope differ at the end.
fn elide(text: &str, width: usize) -> String {
    fn fitting(letters: impl Iterator<Item = char>, mut room: usize) -> usize {
        let fits = |letter: &char| room.checked_sub(letter.width().unwrap_or(0)).map(|left| room = left).is_some();
        letters.take_while(fits).map(char::len_utf8).sum()
    }
    let room = width.saturating_sub(1);
    let head = fitting(text.chars(), room / 2);
    let tail = fitting(text.chars().rev(), room - room / 2);
    format!("{}…{}", &text[..head], &text[text.len() - tail..])
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lines(limit: Option<usize>) -> Vec<String> {
        let mut table = Table::new([("name", Fit::Name), ("unused", Fit::Whole), ("size", Fit::Number)]);
        table.row(["encoder/block_1/attention/kernel".into(), String::new(), "7".into()]);
        table.row(["模型\n".into(), String::new(), "12345".into()]);
        let mut out = String::new();
        table.write(&mut out, limit);
        out.lines().skip(1).map(String::from).collect()
    }

    #[test]
    fn names_are_cut_only_as_far_as_the_width_demands() {
        assert_eq!(lines(None)[0], "  encoder/block_1/attention/kernel      7");
        assert_eq!(lines(Some(41)), lines(None));
        assert_eq!(lines(Some(24)), ["  encoder…/kernel      7", r"  模型\n           12345"]);
    }
}
