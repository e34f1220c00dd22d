//! Text, tables, JSON and YAML on their way to a terminal or a pipe.

use std::cell::Cell;
use std::io::{self, ErrorKind, IsTerminal, Write};

use anyhow::{Context, Result};
use console::{Style, measure_text_width};
use serde_json::Value;
use trueup_object::{ObjectExt, yaml};

/// A longer cell pushes its own row aside, not all rows.
const WIDEST_COLUMN: usize = 64;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub(crate) enum Format {
    /// Text and tables
    Wide,
    Json,
    Yaml,
    /// One name or address a line, for `list`
    #[value(alias = "url", alias = "server")]
    Name,
    /// Objects under their owners, for `app get` and `app resources`
    #[value(alias = "tree=detailed")]
    Tree,
    /// For a pull request, for `diff`
    Markdown,
}

/// Lines in which every control character has been escaped, apart from our own colours.
#[derive(Default)]
pub(crate) struct Text(String);

impl From<String> for Text {
    fn from(text: String) -> Self {
        let mut all = Self::default();
        all.line(&text);
        all
    }
}

impl Text {
    pub(crate) fn line(&mut self, text: &str) {
        self.styled(&Style::new(), text);
    }

    /// The style shows only on a terminal, and not under NO_COLOR.
    pub(crate) fn styled(&mut self, style: &Style, text: &str) {
        self.0 += &format!("{}\n", style.apply_to(escaped(text.strip_suffix('\n').unwrap_or(text))));
    }

    /// What the diff that follows is of.
    pub(crate) fn heading(&mut self, title: &str) {
        self.styled(&Style::new().bold(), &format!("===== {title}"));
    }

    /// A unified diff.
    pub(crate) fn diff(&mut self, diff: &str) {
        for line in diff.lines() {
            let style = match line.chars().next() {
                Some('+') => Style::new().green(),
                Some('-') => Style::new().red(),
                Some('@') => Style::new().cyan(),
                _ => Style::new(),
            };
            self.styled(&style, line);
        }
    }

    /// Labels and their values, without those that are empty.
    pub(crate) fn fields<'a>(&mut self, fields: impl IntoIterator<Item = (&'a str, String)>) {
        let filled = fields.into_iter().filter(|(_, value)| !value.is_empty());
        self.columns(filled.map(|(label, value)| [format!("{label}:"), value]).collect(), false);
    }

    /// A table without rows is left out.
    pub(crate) fn table<const N: usize>(&mut self, header: [&str; N], rows: impl IntoIterator<Item = [String; N]>) {
        let rows: Vec<_> = std::iter::once(header.map(str::to_owned)).chain(rows).collect();
        if rows.len() > 1 {
            self.columns(rows, true);
        }
    }

    /// One row of a table whose other rows are not known yet.
    pub(crate) fn row<const N: usize>(&mut self, cells: [&str; N], widths: [usize; N]) {
        self.cells(cells.map(one_line), widths, tone);
    }

    fn columns<const N: usize>(&mut self, rows: Vec<[String; N]>, has_header: bool) {
        if !self.0.is_empty() {
            self.0.push('\n');
        }
        let rows: Vec<_> = rows.into_iter().map(|row| row.map(|cell| one_line(&cell))).collect();
        let widths = std::array::from_fn(|column| {
            let widths = rows.iter().map(|row| measure_text_width(&row[column]));
            widths.filter(|width| *width <= WIDEST_COLUMN).max().unwrap_or_default()
        });
        for (number, row) in rows.into_iter().enumerate() {
            self.cells(row, widths, if has_header && number == 0 { |_| Style::new().bold() } else { tone });
        }
    }

    fn cells<const N: usize>(&mut self, cells: [String; N], widths: [usize; N], style: fn(&str) -> Style) {
        let mut line = String::new();
        for (cell, width) in cells.iter().zip(widths) {
            line += &style(cell).apply_to(cell).to_string();
            line += &" ".repeat(width.saturating_sub(measure_text_width(cell)) + 2);
        }
        self.0 += line.trim_end();
        self.0.push('\n');
    }
}

fn tone(cell: &str) -> Style {
    match cell {
        "Synced" | "Healthy" | "Succeeded" | "Successful" | "Pruned" => Style::new().green(),
        "OutOfSync" | "Progressing" | "Missing" | "Suspended" | "Running" | "PruneSkipped" => Style::new().yellow(),
        "Degraded" | "Failed" | "Error" | "SyncFailed" => Style::new().red(),
        _ => Style::new(),
    }
}

fn one_line(cell: &str) -> String {
    escaped(cell).replace(['\n', '\t'], " ")
}

/// Escapes as JSON does, so that JSON stays valid. Characters that reorder a line count as control characters.
fn escaped(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for character in text.replace("\r\n", "\n").chars() {
        let reorders = matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        if reorders || (character.is_control() && !matches!(character, '\n' | '\t')) {
            safe += &format!("\\u{:04x}", u32::from(character));
        } else {
            safe.push(character);
        }
    }
    safe
}

/// A line on standard error, where a failure has nowhere to be reported.
pub(crate) fn remark(text: &str) {
    let _ = writeln!(io::stderr(), "{}", escaped(text));
}

/// A field for a table: a list is joined by commas, and null is empty.
pub(crate) fn cell(object: &Value, path: &[&str]) -> String {
    match object.at(path) {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        Value::Array(items) => items.iter().map(|item| cell(item, &[])).collect::<Vec<_>>().join(", "),
        other => other.to_string(),
    }
}

/// Seconds since 1970 as a time. Tokens use zero for one that never comes.
pub(crate) fn moment(seconds: &Value) -> String {
    let time = seconds.as_i64().filter(|seconds| *seconds > 0).and_then(|it| jiff::Timestamp::from_second(it).ok());
    time.map_or("never".to_owned(), |time| time.to_string())
}

/// Standard output. Once its reader has gone a command carries on in silence, so that its exit code is still true.
pub(crate) struct Out {
    pub(crate) format: Format,
    closed: Cell<bool>,
}

impl Out {
    pub(crate) fn new(format: Format) -> Self {
        Self { format, closed: Cell::new(false) }
    }

    pub(crate) fn is_closed(&self) -> bool {
        self.closed.get()
    }

    pub(crate) fn text(&self, text: &Text) -> Result<()> {
        match io::stdout().write_all(text.0.as_bytes()) {
            Err(error) if error.kind() == ErrorKind::BrokenPipe => self.closed.set(true),
            outcome => outcome.context("cannot write the output")?,
        }
        Ok(())
    }

    /// For a program to read, so nothing is escaped unless a terminal would get it.
    pub(crate) fn verbatim(&self, text: &str) -> Result<()> {
        self.text(&if io::stdout().is_terminal() { text.to_owned().into() } else { Text(text.to_owned()) })
    }

    /// What happens on the way to a result. It stays out of JSON and YAML.
    pub(crate) fn progress(&self, text: &Text) -> Result<()> {
        if matches!(self.format, Format::Json | Format::Yaml) {
            let _ = io::stderr().write_all(console::strip_ansi_codes(&text.0).as_bytes());
            return Ok(());
        }
        self.text(text)
    }

    /// The value as JSON or YAML, or else what `describe` writes.
    pub(crate) fn show(&self, value: &Value, describe: impl FnOnce(&mut Text)) -> Result<()> {
        let mut text = Text::default();
        match self.format {
            Format::Json => text.line(&format!("{value:#}")),
            Format::Yaml => text.line(&yaml::write(value)),
            Format::Wide | Format::Name | Format::Tree | Format::Markdown => describe(&mut text),
        }
        self.text(&text)
    }

    pub(crate) fn done(&self, value: &Value, sentence: &str) -> Result<()> {
        self.show(value, |text| text.line(sentence))
    }

    /// Ends a command whose progress has told a person everything. One result is printed bare, any others as a list.
    pub(crate) fn results(&self, results: Vec<Value>) -> Result<()> {
        self.show(&<[Value; 1]>::try_from(results).map_or_else(Value::Array, |[only]| only), |_| ())
    }

    /// The first column is what `-o name` prints. `if_none` is the advice for an empty table.
    pub(crate) fn list<const N: usize>(
        &self,
        items: &[Value],
        if_none: &str,
        header: [&str; N],
        row: impl Fn(&Value) -> [String; N],
    ) -> Result<()> {
        self.show(&items.into(), |text| match self.format {
            Format::Name => items.iter().for_each(|item| text.line(&one_line(&row(item)[0]))),
            _ if items.is_empty() => remark(if_none),
            _ => text.table(header, items.iter().map(&row)),
        })
    }
}

#[cfg(test)]
impl Text {
    pub(crate) fn plain(&self) -> String {
        console::strip_ansi_codes(&self.0).into_owned()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn control_characters_are_escaped_and_json_still_means_the_same() {
        let hostile = "a\u{1b}]0;title\u{7}\r\u{9b}2J\u{7f}\u{202e}é";
        assert_eq!(escaped(hostile), r"a\u001b]0;title\u0007\u000d\u009b2J\u007f\u202eé");
        let value = Value::from(hostile);
        assert_eq!(serde_json::from_str::<Value>(&escaped(&value.to_string())).unwrap(), value);
    }

    #[test]
    fn a_table_lines_up_and_a_cell_cannot_start_a_row() {
        let mut text = Text::default();
        text.table(["NAME", "NOTE"], [["日本語", "two\nlines"], ["a", ""]].map(|row| row.map(str::to_owned)));
        assert_eq!(text.plain(), "NAME    NOTE\n日本語  two lines\na\n");
    }
}
