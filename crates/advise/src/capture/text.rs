//! Edits a YAML or JSON text until one of its documents reads as a wanted value. The rest keeps its bytes.
//!
//! The text is read again after each small edit, so an edit that an anchor carries elsewhere is undone there by the next.

use std::ops::Range;

use serde_json::Value;
use trueup_object::{pointer, yaml};

use super::{
    outline::{self, Form, Member, Node},
    spelling,
    steps::{self, Change, Step},
};

const MOST_EDITS: usize = 300;

type Splice = (Range<usize>, String);

/// The documents that are maps or lists.
pub(super) fn documents(text: &str) -> Option<Vec<Value>> {
    let mut all: Vec<_> = yaml::documents(without_mark(text)).map(|it| Some(it.ok()?.value)).collect::<Option<_>>()?;
    all.retain(|value| value.is_object() || value.is_array());
    Some(all)
}

fn without_mark(text: &str) -> &str {
    text.strip_prefix('\u{feff}').unwrap_or(text)
}

/// A text without documents is given one. None if the text is written in a way that cannot be followed.
pub(super) fn rewrite(original: &str, index: usize, wanted: &Value) -> Option<String> {
    let mut text = without_mark(original).to_owned();
    let mark = &original[..original.len() - text.len()];
    let line_break = if text.contains("\r\n") { "\r\n" } else { "\n" };
    let (mut goal, mut last) = (documents(&text)?, None);
    if goal.is_empty() {
        let gap = if text.is_empty() || text.ends_with('\n') { "" } else { "\n" };
        text += &format!("{gap}{}\n", spelling::block(wanted, 0)).replace('\n', line_break);
        goal.push(Value::Null);
    }
    *goal.get_mut(index)? = wanted.clone();
    for _ in 0..MOST_EDITS {
        let read = documents(&text)?;
        let Some(step) = steps::next(read.get(index)?, wanted) else {
            return (read == goal).then(|| format!("{mark}{text}"));
        };
        if last.replace(read.clone()) == Some(read) {
            return None;
        }
        let root = outline::documents(&text)?.into_iter().nth(index)?;
        let editor = Editor {
            text: &text,
            is_json: text[root.span.start..].trim_start_matches(['{', '[', ' ', '\t', '\r', '\n']).starts_with('"')
                && root.is_flow(),
        };
        let (range, written) = editor.splice(&root, &step, wanted)?;
        text.get(range.clone())?;
        text.replace_range(range, &written.replace('\n', line_break));
    }
    None
}

struct Editor<'a> {
    text: &'a str,
    is_json: bool,
}

impl Editor<'_> {
    fn splice(&self, root: &Node, Step { path, change }: &Step, wanted: &Value) -> Option<Splice> {
        let (mut parent, mut holder) = (root, None::<(&Node, &Member)>);
        let whole = |depth: usize| wanted.pointer(&pointer::join(&path[..depth]));
        for (depth, name) in path.iter().enumerate() {
            let is_last = depth + 1 == path.len();
            let position = parent.members().iter().rposition(|member| member.name == *name);
            // An alias, an empty collection and one that is to be emptied are written anew.
            let is_emptied = is_last && *change == Change::Remove && parent.members().len() == 1;
            if parent.members().is_empty() || is_emptied {
                return match holder {
                    Some((above, member)) => Some(self.replace(above, member, whole(depth)?)),
                    None if self.is_json => Some((root.span.clone(), wanted.to_string())),
                    None => Some((root.span.clone(), spelling::block(wanted, 0))),
                };
            }
            match (position, change) {
                (_, Change::Add(value)) if is_last => return self.add(parent, name, value),
                (Some(position), Change::Remove) if is_last => return Some(self.remove(parent, position)),
                (Some(position), Change::Replace(value)) if is_last => {
                    return Some(self.replace(parent, &parent.members()[position], value));
                }
                (Some(position), _) => {
                    holder = Some((parent, &parent.members()[position]));
                    parent = &parent.members()[position].node;
                }
                // The key comes from a `<<`, and one of the map's own wins.
                (None, _) => return self.add(parent, name, whole(depth + 1)?),
            }
        }
        None
    }

    fn replace(&self, parent: &Node, member: &Member, value: &Value) -> Splice {
        let (node, is_one_line) = (&member.node, !value.as_str().is_some_and(|text| text.contains('\n')));
        let quote = if let Form::Inline(quote) = node.form { quote } else { None };
        if parent.is_flow() {
            let written = self.in_flow(value, quote, member.start);
            let is_absent = matches!(node.form, Form::Empty);
            return if is_absent {
                (member.opening..member.opening, format!(" {written}"))
            } else {
                (node.span.clone(), written)
            };
        }
        if matches!(node.form, Form::Inline(_) | Form::Alias) && is_one_line && !spelling::is_nested(value) {
            return (node.span.clone(), spelling::inline(value, quote, false));
        }
        let column = self.column(member.start);
        let is_block_scalar = matches!(node.form, Form::Block);
        let deeper = self.text[member.opening..member.end()].lines().skip(1).find(|line| !line.trim().is_empty());
        let indent = deeper.filter(|_| is_block_scalar).map_or(column + 2, |line| line.len() - line.trim_start().len());
        let mut written = match parent.is_map() {
            true => spelling::after_key(value, indent),
            false => format!(" {}", spelling::block(value, indent)),
        };
        // A comment on the key's line stays there.
        let (first_end, end) = (self.line_end(member.opening), self.line_end(member.end()));
        let rest = &self.text[if first_end == end { member.end() } else { member.opening }..first_end];
        let comment = rest.find(" #").map_or("", |at| &rest[rest[..at].trim_end().len()..]);
        written.insert_str(written.find('\n').unwrap_or(written.len()), comment);
        (member.opening..end, written)
    }

    fn add(&self, parent: &Node, name: &str, value: &Value) -> Option<Splice> {
        let (members, last) = (parent.members(), parent.members().last()?);
        let position = if parent.is_map() { members.len() } else { name.parse().ok()? };
        let column = self.column(last.start);
        if parent.is_flow() {
            let key = || format!("{}: ", spelling::inline(&name.into(), self.is_json.then_some('"'), true));
            let written = parent.is_map().then(key).unwrap_or_default() + &self.in_flow(value, None, last.start);
            let comma =
                if self.opens_line(last.start) { format!(",\n{}", self.margin(last.start)) } else { ", ".into() };
            return Some(match members.get(position) {
                Some(next) => (next.start..next.start, written + &comma),
                None => (last.end()..last.end(), comma + &written),
            });
        }
        let written =
            if parent.is_map() { spelling::entry(name, value, column) } else { spelling::item(value, column) };
        Some(match position.checked_sub(1) {
            Some(before) => {
                let at = self.line_end(members.get(before)?.end());
                (at..at, format!("\n{:column$}{written}", ""))
            }
            None => (members[0].start..members[0].start, format!("{written}\n{:column$}", "")),
        })
    }

    /// The parent has another member.
    fn remove(&self, parent: &Node, position: usize) -> Splice {
        let (members, member) = (parent.members(), &parent.members()[position]);
        let range = match members.get(position + 1) {
            _ if !parent.is_flow() && self.opens_line(member.start) => {
                let end = self.text[member.end()..].find('\n').map_or(self.text.len(), |at| member.end() + at + 1);
                self.line_start(member.start)..end
            }
            Some(next) => member.start..next.start,
            None => members[position - 1].end()..member.end(),
        };
        (range, String::new())
    }

    fn in_flow(&self, value: &Value, quote: Option<char>, member_start: usize) -> String {
        if self.is_json && self.opens_line(member_start) {
            return format!("{value:#}").replace('\n', &format!("\n{}", self.margin(member_start)));
        }
        spelling::inline(value, if self.is_json { Some('"') } else { quote }, true)
    }

    fn line_start(&self, at: usize) -> usize {
        self.text[..at].rfind('\n').map_or(0, |before| before + 1)
    }

    /// Before the line break.
    fn line_end(&self, at: usize) -> usize {
        self.text[at..].find(['\r', '\n']).map_or(self.text.len(), |length| at + length)
    }

    fn margin(&self, at: usize) -> &str {
        &self.text[self.line_start(at)..at]
    }

    fn column(&self, at: usize) -> usize {
        self.margin(at).chars().count()
    }

    fn opens_line(&self, at: usize) -> bool {
        self.margin(at).trim().is_empty()
    }
}
