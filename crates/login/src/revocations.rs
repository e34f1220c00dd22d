//! The sessions that were logged out, each kept until it would have ended anyway.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use trueup_store::Config;

pub(crate) const SECRET: &str = "trueup-revoked-sessions";
pub(crate) const KEY: &str = "revoked.json";
const VERSION: u64 = 1;
/// So that nobody can fill the Secret by logging in and out.
const MAX_PER_OWNER: usize = 500;

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Revocations {
    version: u64,
    owners: BTreeMap<String, Owner>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
struct Owner {
    sessions: BTreeMap<String, Span>,
    /// Stands for the sessions that made way: it revokes every one that began no later.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    earlier: Option<Span>,
}

/// When a session began, and when it ends by itself.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Span(pub(crate) i64, pub(crate) i64);

impl Revocations {
    pub(crate) fn in_config(config: &Config) -> Result<Self, String> {
        Self::read(config.labelled_secrets.get(SECRET).map_or("", |data| data.text(KEY)))
    }

    pub(crate) fn read(text: &str) -> Result<Self, String> {
        if text.is_empty() {
            return Ok(Self { version: VERSION, owners: BTreeMap::new() });
        }
        serde_json::from_str::<Self>(text).ok().filter(|read| read.version == VERSION).ok_or_else(|| {
            format!("the Secret {SECRET} is damaged or from a newer trueup; delete it to forget who logged out")
        })
    }

    pub(crate) fn covers(&self, owner: &str, session: &str, began: i64) -> bool {
        self.owners.get(owner).is_some_and(|owner| {
            owner.sessions.contains_key(session) || owner.earlier.is_some_and(|Span(latest, _)| began <= latest)
        })
    }

    pub(crate) fn add(&mut self, owner: &str, session: &str, span: Span, now: i64) {
        self.owners.retain(|_, owner| {
            owner.sessions.retain(|_, Span(_, end)| *end > now);
            owner.earlier.take_if(|Span(_, end)| *end <= now);
            owner.earlier.is_some() || !owner.sessions.is_empty()
        });
        let Owner { sessions, earlier } = self.owners.entry(owner.to_owned()).or_default();
        sessions.insert(session.to_owned(), span);
        if sessions.len() > MAX_PER_OWNER
            && let Some(oldest) = sessions.iter().min_by_key(|(_, span)| span.0).map(|(session, _)| session.clone())
            && let Some(Span(began, end)) = sessions.remove(&oldest)
        {
            *earlier = Some(earlier.map_or(Span(began, end), |span| Span(span.0.max(began), span.1.max(end))));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_revocation_is_kept_until_the_session_would_have_ended() {
        let mut list = Revocations::read("").unwrap();
        list.add("ada", "laptop", Span(0, 100), 10);
        list.add("bob", "desk", Span(0, 500), 99);
        let mut list = Revocations::read(&serde_json::to_string(&list).unwrap()).unwrap();
        assert!(list.covers("ada", "laptop", 0) && !list.covers("ada", "phone", 0));
        list.add("bob", "phone", Span(0, 500), 100);
        assert_eq!(list.owners.keys().collect::<Vec<_>>(), ["bob"]);
    }

    #[test]
    fn one_owners_share_is_bounded_and_frees_no_session() {
        let (mut list, count) = (Revocations::read("").unwrap(), MAX_PER_OWNER as i64 + 20);
        (0..count).for_each(|began| list.add("ada", &began.to_string(), Span(began, 10_000), began));
        assert_eq!(list.owners["ada"].sessions.len(), MAX_PER_OWNER);
        assert!((0..count).all(|began| list.covers("ada", &began.to_string(), began)));
        assert!(!list.covers("ada", "later", 20) && !list.covers("bob", "0", 0));
    }

    #[test]
    fn another_format_is_not_taken_for_an_empty_list() {
        assert!(Revocations::read(r#"{"version": 2, "owners": {}}"#).is_err() && Revocations::read("{").is_err());
    }
}
