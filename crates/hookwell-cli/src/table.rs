//! Aligned columns.

use unicode_width::UnicodeWidthStr;

use crate::output;

/// Prints rows a batch at a time, so that memory stays constant. Columns only ever widen.
pub(crate) struct Table<const N: usize> {
    widths: [usize; N],
    waiting: Vec<[String; N]>,
}

impl<const N: usize> Table<N> {
    const BATCH: usize = 500;
    /// A longer cell pushes its own row out of line, and no other.
    const WIDEST: usize = 72;

    pub(crate) fn new(headings: [&str; N]) -> Self {
        let mut table = Self { widths: [0; N], waiting: Vec::new() };
        table.add(headings);
        table
    }

    pub(crate) fn add(&mut self, cells: [&str; N]) {
        let cells = cells.map(output::safe);
        for (width, cell) in self.widths.iter_mut().zip(&cells) {
            *width = cell.width().min(Self::WIDEST).max(*width);
        }
        self.waiting.push(cells);
        if self.waiting.len() == Self::BATCH {
            self.flush();
        }
    }

    pub(crate) fn flush(&mut self) {
        for row in self.waiting.drain(..) {
            let padded = row.into_iter().zip(self.widths).map(|(cell, width)| {
                let gap = width.saturating_sub(cell.width()) + 2;
                cell + &" ".repeat(gap)
            });
            output::print(String::from_iter(padded).trim_end());
        }
    }
}
