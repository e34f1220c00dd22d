//! An Application as compressed JSON, ready to be sent: a list of them costs no parsing.

use std::collections::BTreeMap;

use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::{
    Value,
    value::{RawValue, to_raw_value},
};
use trueup_model::{AppHealth, SyncState, SyncStatus};
use trueup_object::{Packed, json};

use crate::parse::{self, Parts};

type Fields<'a> = BTreeMap<&'a str, &'a RawValue>;

#[derive(Debug)]
pub(crate) struct Document {
    packed: Packed,
    /// Where the status begins. It comes last.
    status_at: Option<usize>,
    may_have_manifests: bool,
    /// A `status.sync` that is newer than the stored one.
    ahead: Mutex<Option<Box<RawValue>>>,
}

/// What lists are filtered by.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Verdicts {
    pub(crate) sync: SyncVerdict,
    pub(crate) health: AppHealth,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct SyncVerdict {
    pub(crate) status: SyncStatus,
}

impl Verdicts {
    pub(crate) fn of(parts: &Parts<'_>) -> Self {
        serde_json::from_slice(parse::bytes(parts.status)).unwrap_or_default()
    }
}

impl Document {
    /// `same_status` is the previous version, if its status is this one's.
    pub(crate) fn new(parts: &Parts<'_>, same_status: Option<&Self>) -> Self {
        let mut text = [br#"{"metadata":"#, &metadata(parts)[..], br#","spec":"#, parse::bytes(parts.spec)].concat();
        let mut append = |name: &str, part: &RawValue| {
            text.extend([",\"", name, "\":", part.get()].map(str::as_bytes).concat());
            text.len() - part.get().len()
        };
        if let Some(operation) = parts.operation {
            append("operation", operation);
        }
        let status_at = parts.status.map(|status| append("status", status));
        text.push(b'}');
        let ahead = same_status.and_then(|previous| previous.ahead.lock().clone());
        let may_have_manifests =
            [parts.operation, parts.status].iter().flatten().any(|part| part.get().contains(r#""manifests":"#));
        Self { packed: Packed::from_json(&text), status_at, may_have_manifests, ahead: Mutex::new(ahead) }
    }

    pub(crate) fn has_status(&self) -> bool {
        self.status_at.is_some()
    }

    /// As it is stored.
    pub(crate) fn status(&self) -> Option<Vec<u8>> {
        let (start, mut text) = (self.status_at?, self.packed.to_json());
        text.pop();
        text.drain(..start);
        Some(text)
    }

    pub(crate) fn shown(&self) -> Vec<u8> {
        let text = self.packed.to_json();
        let with_sync = |sync: &RawValue| {
            let (head, rest) = text.split_at_checked(self.status_at?)?;
            let mut status: Fields<'_> = serde_json::from_slice(rest.strip_suffix(b"}")?).ok()?;
            status.insert("sync", sync);
            Some([head, &json::to_vec(&status), b"}"].concat())
        };
        let ahead = self.ahead.lock().as_deref().and_then(with_sync);
        let text = ahead.unwrap_or(text);
        if self.may_have_manifests { without_manifests(&text) } else { text }
    }

    pub(crate) fn ahead(&self) -> Option<Value> {
        json::parse(self.ahead.lock().as_ref()?.get().as_bytes()).ok()
    }

    /// Says whether that changes what is shown.
    pub(crate) fn set_ahead(&self, sync: Option<&SyncState>) -> bool {
        let (new, mut ahead) = (sync.and_then(|sync| to_raw_value(sync).ok()), self.ahead.lock());
        let is_news = new.as_deref().map(RawValue::get) != ahead.as_deref().map(RawValue::get);
        *ahead = new;
        is_news
    }
}

/// The objects of a local sync are in the operation as they were written, Secrets too.
fn without_manifests(text: &[u8]) -> Vec<u8> {
    let mut app: Value = json::parse(text).unwrap_or_default();
    for place in ["/operation/sync", "/status/operationState/operation/sync"] {
        app.pointer_mut(place).and_then(Value::as_object_mut).and_then(|sync| sync.remove("manifests"));
    }
    json::to_vec(&app)
}

/// Without managedFields and last-applied, which would double the size of an app.
fn metadata(parts: &Parts<'_>) -> Vec<u8> {
    #[derive(Default, Deserialize)]
    struct Object<'a> {
        #[serde(borrow)]
        metadata: Fields<'a>,
    }
    let annotations = Some(&parts.metadata.annotations).filter(|all| !all.is_empty());
    let annotations = annotations.and_then(|all| to_raw_value(all).ok());
    let Object { mut metadata } = serde_json::from_slice(parts.whole).unwrap_or_default();
    metadata.retain(|name, _| !matches!(*name, "managedFields" | "annotations"));
    metadata.extend(annotations.as_deref().map(|all| ("annotations", all)));
    json::to_vec(&metadata)
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use trueup_object::LAST_APPLIED;

    use super::*;

    #[test]
    fn local_manifests_are_stored_and_not_shown() {
        let operation = json!({"sync": {"manifests": ["canary"], "prune": true}});
        let status = json!({"operationState": {"operation": operation}});
        let stored = json::to_vec(&json!({"metadata": {"name": "shop"}, "operation": operation, "status": status}));
        let document = Document::new(&Parts::of(&stored).unwrap(), None);
        let count = |text: Vec<u8>, word| String::from_utf8(text).unwrap().matches(word).count();
        assert_eq!([count(document.shown(), "canary"), count(document.shown(), "prune")], [0, 2]);
        assert_eq!(count(document.status().unwrap(), "canary"), 1);
    }

    #[test]
    fn a_revision_that_is_not_written_is_shown_until_the_status_changes() {
        let stored = json::to_vec(&json!({
            "metadata": {"name": "shop", "generation": 3, "managedFields": [{}], "annotations": {LAST_APPLIED: "{}", "a": "b"}},
            "spec": {"novelty": 1},
            "operation": {},
            "status": {"sync": {"status": "Synced", "revision": "old"}, "sourceType": "Helm"},
        }));
        let parts = Parts::of(&stored).unwrap();
        let shown = |document: &Document| json::parse::<Value>(&document.shown()).unwrap();
        let expected = |revision| {
            json!({
                "metadata": {"name": "shop", "generation": 3, "annotations": {"a": "b"}},
                "spec": {"novelty": 1},
                "operation": {},
                "status": {"sync": {"status": "Synced", "revision": revision}, "sourceType": "Helm"},
            })
        };
        let (first, newer) = (
            Document::new(&parts, None),
            SyncState { status: SyncStatus::Synced, revision: "new".into(), ..SyncState::default() },
        );
        assert_eq!([first.set_ahead(Some(&newer)), first.set_ahead(Some(&newer))], [true, false]);
        assert_eq!(first.status().unwrap(), parse::bytes(parts.status));
        assert_eq!(shown(&first), expected("new"));
        assert_eq!(shown(&Document::new(&parts, Some(&first))), expected("new"));
        assert_eq!(shown(&Document::new(&parts, None)), expected("old"));
    }
}
