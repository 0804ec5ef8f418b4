//! Lines of text on their way to a terminal. Everything goes through [`Screen::spans`], and so is printable.

use super::Style;
use crate::text::{cut, one_line};

/// The screen that the summary is laid out for. Longer lines are left to wrap, so that they can be copied whole.
pub(super) const COLUMNS: usize = 100;
pub(super) const ROWS: usize = 50;
const LINE_CHARACTERS_MAX: usize = 4 * COLUMNS;

/// ANSI's codes.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Ink {
    Plain = 0,
    Bold = 1,
    Dim = 2,
    Red = 31,
    Green = 32,
    Yellow = 33,
}

pub(super) struct Screen {
    pub style: Style,
    pub text: String,
    /// How many the text takes up, once it has wrapped.
    pub rows: usize,
}

impl Screen {
    pub fn new(style: Style) -> Self {
        Self { style, text: String::new(), rows: 0 }
    }

    pub fn append(&mut self, other: Self) {
        self.text += &other.text;
        self.rows += other.rows;
    }

    pub fn spans(&mut self, spans: &[(Ink, &str)]) {
        let mut line = String::new();
        let mut length = 0;
        for (ink, text) in spans.iter().filter(|(_, text)| !text.is_empty()) {
            let text = one_line(text);
            length += text.chars().count();
            line += &if self.style.color && *ink != Ink::Plain {
                format!("\x1b[{}m{text}\x1b[0m", *ink as u8)
            } else {
                text
            };
        }
        self.text += line.trim_end_matches(' ');
        self.text.push('\n');
        self.rows += length.div_ceil(COLUMNS).max(1);
    }

    pub fn line(&mut self, ink: Ink, text: &str) {
        self.spans(&[(ink, text)]);
    }

    pub fn blank(&mut self) {
        self.spans(&[]);
    }

    pub fn field(&mut self, name: &str, ink: Ink, value: &str) {
        self.spans(&[(Ink::Dim, &format!("  {name:<13}")), (ink, value)]);
    }

    /// The first few lines, each behind the margin.
    pub fn block<T: AsRef<str>>(
        &mut self,
        ink: Ink,
        margin: &str,
        lines: impl IntoIterator<Item = T>,
        lines_max: usize,
    ) {
        let mut lines = lines.into_iter();
        for line in lines.by_ref().take(self.limit(lines_max)) {
            self.line(ink, &format!("{margin}{}", self.clipped(line.as_ref())));
        }
        self.more(margin.len(), lines.count());
    }

    /// Our own words, broken between them.
    pub fn paragraph(&mut self, ink: Ink, text: &str) {
        let mut lines: Vec<String> = Vec::new();
        for word in text.split_whitespace() {
            match lines.last_mut().filter(|line| line.chars().count() + word.chars().count() + 3 <= COLUMNS) {
                Some(line) => *line += &format!(" {word}"),
                None => lines.push(word.into()),
            }
        }
        self.block(ink, "  ", lines, 4);
    }

    pub fn more(&mut self, indent: usize, count: usize) {
        if count > 0 {
            self.line(Ink::Dim, &format!("{:indent$}… and {count} more", ""));
        }
    }

    pub fn limit(&self, most: usize) -> usize {
        if self.style.verbose { usize::MAX } else { most }
    }

    pub fn clipped(&self, line: &str) -> String {
        cut(&one_line(line), self.limit(LINE_CHARACTERS_MAX))
    }
}

/// The width of the widest cell of a column.
pub(super) fn width<T: AsRef<str>>(cells: impl IntoIterator<Item = T>) -> usize {
    cells.into_iter().map(|cell| cell.as_ref().chars().count()).max().unwrap_or(0).min(COLUMNS)
}
