//! Reads a Helm repository's `index.yaml` as it arrives. Memory holds a line for each chart; the versions go to a file.

use std::collections::HashMap;
use std::fs::File;
use std::io::{BufWriter, Read, Seek};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::Path;

use granit_parser::{ErrorKind, Event, InputIoError, Parser, ScanError};
use serde::{Deserialize, Serialize};

use crate::error::{Result, SourceError};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Release {
    pub version: String,
    /// Tells a version that was published again from the old one. Like Helm, we do not hold the archive to it.
    pub digest: String,
    pub url: String,
}

pub(super) struct Index {
    /// Has no name, so it survives the loss of the data directory.
    releases: File,
    charts: HashMap<String, Range<u64>>,
}

#[derive(Debug, thiserror::Error)]
pub(super) enum IndexError {
    #[error("index.yaml is not valid YAML: {0}")]
    Syntax(#[from] ScanError),
    #[error("index.yaml has no entries")]
    NoEntries,
    #[error("index.yaml cannot be stored: {0}")]
    Storage(#[from] std::io::Error),
}

impl Index {
    pub(super) fn read(yaml: impl Read, scratch: &Path) -> Result<Self, IndexError> {
        crate::disk::make_private(scratch)?;
        let mut file = BufWriter::new(tempfile::tempfile_in(scratch)?);
        let mut events = Events(Parser::new_from_fallible_iter(characters(yaml)));
        let mut charts = None;
        let root = events.next()?;
        events.each_field(root, |events, key, value| match key {
            "entries" => {
                let charts = charts.get_or_insert_with(HashMap::new);
                events.each_field(value, |events, chart, releases| {
                    let start = file.stream_position()?;
                    events.each_item(releases, |events, release| {
                        Ok(serde_json::to_writer(&mut file, &events.release(release)?).map_err(std::io::Error::from)?)
                    })?;
                    charts.insert(chart.to_owned(), start..file.stream_position()?);
                    Ok(())
                })
            }
            _ => events.skip(value),
        })?;
        let releases = file.into_inner().map_err(|error| error.into_error())?;
        Ok(Self { releases, charts: charts.ok_or(IndexError::NoEntries)? })
    }

    pub(super) fn names(&self) -> impl Iterator<Item = &String> {
        self.charts.keys()
    }

    pub(super) fn releases(&self, chart: &str) -> Result<Option<Vec<Release>>> {
        let Some(span) = self.charts.get(chart) else { return Ok(None) };
        let mut bytes = vec![0; (span.end - span.start) as usize];
        self.releases.read_exact_at(&mut bytes, span.start).map_err(SourceError::storage)?;
        let releases = serde_json::Deserializer::from_slice(&bytes).into_iter().collect::<Result<_, _>>();
        releases.map(Some).map_err(SourceError::storage)
    }
}

fn characters(mut bytes: impl Read) -> impl Iterator<Item = Result<char, ErrorKind>> {
    let (mut decoder, mut raw) = (encoding_rs::UTF_8.new_decoder(), vec![0; 32 << 10]);
    let (mut text, mut position) = (String::with_capacity(4 * raw.len()), 0);
    std::iter::from_fn(move || {
        while position == text.len() {
            let count = match bytes.read(&mut raw) {
                Ok(0) => return None,
                Ok(count) => count,
                Err(error) => {
                    return Some(Err(ErrorKind::InputIo { error: InputIoError::from_message(error.to_string()) }));
                }
            };
            text.clear();
            position = 0;
            // The text has room for all that the bytes can become.
            let _ = decoder.decode_to_string(&raw[..count], &mut text, false);
        }
        let character = text[position..].chars().next()?;
        position += character.len_utf8();
        Some(Ok(character))
    })
}

enum Token {
    Text(String),
    Mapping,
    Sequence,
    End,
}

struct Events<I>(I);

type Step<T = ()> = Result<T, IndexError>;

impl<'a, S, I: Iterator<Item = Result<(Event<'a>, S), ScanError>>> Events<I> {
    fn next(&mut self) -> Step<Token> {
        for event in self.0.by_ref() {
            return Ok(match event?.0 {
                Event::Scalar { value, .. } => Token::Text(value.into_owned()),
                Event::Alias { .. } => Token::Text(String::new()),
                Event::MappingStart { .. } => Token::Mapping,
                Event::SequenceStart { .. } => Token::Sequence,
                Event::MappingEnd { .. } | Event::SequenceEnd { .. } => Token::End,
                _ => continue,
            });
        }
        Ok(Token::End)
    }

    /// Passes over the rest of the value that began with `start`.
    fn skip(&mut self, start: Token) -> Step {
        let mut depth = u32::from(matches!(start, Token::Mapping | Token::Sequence));
        while depth > 0 {
            match self.next()? {
                Token::Mapping | Token::Sequence => depth += 1,
                Token::End => depth -= 1,
                Token::Text(_) => {}
            }
        }
        Ok(())
    }

    fn text(&mut self, start: Token) -> Step<String> {
        match start {
            Token::Text(text) => Ok(text),
            other => self.skip(other).map(|()| String::new()),
        }
    }

    fn each_item(&mut self, start: Token, visit: impl FnMut(&mut Self, Token) -> Step) -> Step {
        if matches!(start, Token::Sequence) { self.until_end(visit) } else { self.skip(start) }
    }

    fn each_field(&mut self, start: Token, mut visit: impl FnMut(&mut Self, &str, Token) -> Step) -> Step {
        if !matches!(start, Token::Mapping) {
            return self.skip(start);
        }
        self.until_end(|events, key| {
            let (key, value) = (events.text(key)?, events.next()?);
            visit(events, &key, value)
        })
    }

    fn until_end(&mut self, mut visit: impl FnMut(&mut Self, Token) -> Step) -> Step {
        loop {
            match self.next()? {
                Token::End => return Ok(()),
                start => visit(self, start)?,
            }
        }
    }

    fn release(&mut self, start: Token) -> Step<Release> {
        let (mut release, mut urls) = (Release::default(), Vec::new());
        self.each_field(start, |events, key, value| match key {
            "version" => events.text(value).map(|text| release.version = text),
            "digest" => events.text(value).map(|text| release.digest = text),
            "urls" => events.each_item(value, |events, url| events.text(url).map(|url| urls.push(url))),
            _ => events.skip(value),
        })?;
        Ok(Release { url: urls.into_iter().next().unwrap_or_default(), ..release })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Result<Index, IndexError> {
        Index::read(text.as_bytes(), &std::env::temp_dir())
    }

    #[test]
    fn releases_are_found_however_the_index_is_written() {
        let yaml = format!(
            "# generated\napiVersion: v1\nentries:\n  empty:\n  shop:\n  - dependencies: [{{version: 9.9.9}}]\n    \
             description: x{}\n    digest: abc\n    urls:\n    - shop.tgz\n    - mirror.tgz\n    version: 1.10\n",
            "é".repeat(40_000)
        );
        let json = r#"{"entries":{"shop":[{"urls":["shop.tgz"],"version":"1.10","digest":"abc"}]}}"#;
        let wanted = Release { version: "1.10".into(), digest: "abc".into(), url: "shop.tgz".into() };
        for text in [&yaml, &format!("\u{feff}{}", yaml.replace('\n', "\r\n")), json] {
            let index = read(text).unwrap();
            assert_eq!(index.releases("shop").unwrap(), Some(vec![wanted.clone()]));
            assert_eq!(index.releases("other").unwrap(), None);
        }
    }

    #[test]
    fn what_is_no_index_is_refused() {
        for (text, wanted) in
            [("", "no entries"), ("<html>Sign in</html>", "no entries"), ("entries: {a: [", "not valid")]
        {
            let message = read(text).err().unwrap().to_string();
            assert!(message.contains(wanted), "{message}");
        }
    }
}
