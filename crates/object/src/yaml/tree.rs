//! Builds values from the parser's events, within limits on depth and on what aliases may expand to.

use std::collections::{HashMap, HashSet};

use granit_parser::{Event, Parser, ScalarStyle, StrInput};
use serde_json::{Map, Value};

use super::{Document, MAX_DEPTH, Trap, YamlError, scalar};

/// About the memory that one node takes beside its text.
const NODE_WEIGHT: usize = 32;
/// In one document. A value takes two bytes to write, and up to several hundred to hold.
const MAX_VALUES: usize = 4_000_000;
const COPY_ALLOWANCE: usize = 16 << 20;
const COPY_ALLOWANCE_PER_BYTE: usize = 16;

#[derive(Clone)]
struct Node {
    value: Value,
    weight: usize,
    height: usize,
}

impl Node {
    fn new(value: Value) -> Self {
        Self { weight: NODE_WEIGHT + value.as_str().map_or(0, str::len), height: 0, value }
    }

    fn absorb(&mut self, child: Node) -> Value {
        self.weight += child.weight;
        self.height = self.height.max(child.height + 1);
        child.value
    }
}

pub(super) struct Reader<'a> {
    parser: Parser<'a, StrInput<'a>>,
    anchors: HashMap<usize, Node>,
    /// The weight that anchors and aliases may still copy.
    allowance: usize,
    /// In the document so far.
    values: usize,
    line: usize,
    traps: Vec<Trap>,
    ended: bool,
}

impl Iterator for Reader<'_> {
    type Item = Result<Document, YamlError>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.ended {
            return None;
        }
        let next = self.document().transpose();
        self.ended = !matches!(next, Some(Ok(_)));
        next
    }
}

impl<'a> Reader<'a> {
    pub(super) fn new(text: &'a str) -> Self {
        let options = granit_parser::options! { emit_comments: false };
        Self {
            parser: Parser::new_from_str_with_options(text, options),
            anchors: HashMap::new(),
            allowance: COPY_ALLOWANCE + COPY_ALLOWANCE_PER_BYTE * text.len(),
            values: 0,
            line: 1,
            traps: Vec::new(),
            ended: false,
        }
    }

    fn error(&self, problem: impl Into<String>) -> YamlError {
        YamlError { line: self.line, problem: problem.into() }
    }

    fn event(&mut self) -> Result<Event<'a>, YamlError> {
        let next = self.parser.next_event().ok_or_else(|| self.error("the text ends too early"))?;
        let (event, span) = next.map_err(|error| YamlError { line: error.marker().line(), problem: error.info() })?;
        self.line = span.start.line();
        Ok(event)
    }

    fn document(&mut self) -> Result<Option<Document>, YamlError> {
        loop {
            match self.event()? {
                Event::StreamEnd { .. } => return Ok(None),
                event if event.is_node() => {
                    let line = self.line;
                    let value = self.node(event, 0)?.value;
                    self.anchors.clear();
                    self.values = 0;
                    if !value.is_null() {
                        return Ok(Some(Document { value, line, traps: std::mem::take(&mut self.traps) }));
                    }
                }
                _ => {}
            }
        }
    }

    fn node(&mut self, event: Event<'a>, depth: usize) -> Result<Node, YamlError> {
        self.check_depth(depth)?;
        self.values += 1;
        if self.values > MAX_VALUES {
            return Err(self.error(format!("the document exceeds the size limit of {MAX_VALUES} values")));
        }
        let anchor = event.anchor_id();
        let node = match event {
            Event::Scalar { value, style, tag, .. } => {
                let tag = tag.as_ref().map(|tag| tag.suffix_in_namespace("tag:yaml.org,2002:").unwrap_or_default());
                let value = scalar::resolve(&value, matches!(style, ScalarStyle::Plain { .. }), tag.as_deref());
                Node::new(value.map_err(|problem| self.error(problem))?)
            }
            Event::SequenceStart { .. } => self.list(depth)?,
            Event::MappingStart { .. } => self.map(depth)?,
            Event::Alias { anchor_id, .. } => {
                let node =
                    self.anchors.get(&anchor_id).ok_or_else(|| self.error("an alias is inside its own anchor"))?;
                self.check_depth(depth + node.height)?;
                self.charge(node.weight)?;
                self.anchors[&anchor_id].clone()
            }
            _ => return Err(self.error("expected a value")),
        };
        if let Some(anchor) = anchor {
            self.charge(node.weight)?;
            self.anchors.insert(anchor, node.clone());
        }
        Ok(node)
    }

    fn check_depth(&self, depth: usize) -> Result<(), YamlError> {
        if depth > MAX_DEPTH { Err(self.error(format!("nested more than {MAX_DEPTH} levels deep"))) } else { Ok(()) }
    }

    fn charge(&mut self, weight: usize) -> Result<(), YamlError> {
        let left = self.allowance.checked_sub(weight);
        self.allowance = left.ok_or_else(|| self.error("anchors and aliases expand to too much data"))?;
        Ok(())
    }

    fn list(&mut self, depth: usize) -> Result<Node, YamlError> {
        let (mut whole, mut items) = (Node::new(Value::Null), Vec::new());
        loop {
            match self.event()? {
                Event::SequenceEnd { .. } => return Ok(Node { value: items.into(), ..whole }),
                event => items.push(whole.absorb(self.node(event, depth + 1)?)),
            }
        }
    }

    fn map(&mut self, depth: usize) -> Result<Node, YamlError> {
        let (mut whole, mut fields, mut merged) = (Node::new(Value::Null), Map::new(), HashSet::new());
        loop {
            let event = self.event()?;
            if matches!(event, Event::MappingEnd { .. }) {
                return Ok(Node { value: fields.into(), ..whole });
            }
            let line = self.line;
            let key = match event.scalar() {
                Some(("<<", ScalarStyle::Plain { .. })) => None,
                _ => Some(self.key(event, depth)?),
            };
            let event = self.event()?;
            let value = whole.absorb(self.node(event, depth + 1)?);
            let Some(key) = key else {
                for (key, value) in self.merge_sources(value)?.into_iter().rev().flatten() {
                    merged.insert(key.clone());
                    fields.insert(key, value);
                }
                continue;
            };
            whole.weight += NODE_WEIGHT + key.len();
            if fields.contains_key(&key) && !merged.remove(&key) {
                self.traps.push(Trap::RepeatedKey { line, key: key.clone(), depth });
            }
            fields.insert(key, value);
        }
    }

    fn key(&mut self, event: Event<'a>, depth: usize) -> Result<String, YamlError> {
        let written = event.scalar().map(|(text, _)| text).filter(|text| text.len() <= 3).map(str::to_owned);
        match self.node(event, depth + 1)?.value {
            Value::String(text) => Ok(text),
            Value::Number(number) => Ok(number.to_string()),
            Value::Bool(read) => {
                self.traps.extend(written.map(|written| Trap::BooleanKey { line: self.line, written, read }));
                Ok(read.to_string())
            }
            _ => Err(self.error("a key is null, a list or a map; is this an unrendered template?")),
        }
    }

    fn merge_sources(&self, value: Value) -> Result<Vec<Map<String, Value>>, YamlError> {
        let sources = match value {
            Value::Array(items) => items,
            single => vec![single],
        };
        let as_map = |source| match source {
            Value::Object(map) => Ok(map),
            _ => Err(self.error("<< takes a map or a list of maps")),
        };
        sources.into_iter().map(as_map).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_limit_on_values_is_for_each_document() {
        let read = |text| Reader { values: MAX_VALUES - 3, ..Reader::new(text) }.collect::<Result<Vec<_>, _>>();
        assert_eq!(read("[1, 2]\n---\n[1, 2, 3]").unwrap().len(), 2);
        assert!(read("[1, 2, 3]").unwrap_err().problem.contains("size limit of 4000000 values"));
    }
}
