//! The lines of one policy, by subject.
//!
//! Argo CD refuses a whole policy for one bad line. Here the rest stays in force: a bad line that was to allow is left
//! out, and any other denies all that it might have meant to.

use std::collections::{HashMap, HashSet};

use trueup_model::settings::MatchMode;

use super::{Resource, line, pattern::Pattern};

/// How many `g` lines in a row Argo CD follows.
const MAX_ROLE_DEPTH: usize = 10;

#[derive(Debug, Default)]
pub(super) struct Rules {
    permissions: HashMap<String, Vec<Permission>>,
    roles: HashMap<String, Vec<String>>,
}

#[derive(Debug)]
pub(super) struct Permission {
    resource: Pattern,
    action: Pattern,
    object: Pattern,
    effect: Effect,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Effect {
    Allow,
    Deny,
}

/// The objects that one subject is allowed and denied, for one resource and action.
#[derive(Debug, Default)]
pub(super) struct Grants {
    allowed: Vec<Pattern>,
    denied: Vec<Pattern>,
}

impl Permission {
    pub(super) fn allow(resource: Resource, action: &str, object: &str) -> Self {
        Self::of([resource.name(), action, object].map(Pattern::with_stars), Effect::Allow)
    }

    fn of([resource, action, object]: [Pattern; 3], effect: Effect) -> Self {
        Self { resource, action, object, effect }
    }
}

impl Rules {
    pub(super) fn add(&mut self, subject: &str, permission: Permission) {
        self.permissions.entry(subject.to_owned()).or_default().push(permission);
    }

    pub(super) fn bind(&mut self, member: &str, role: &str) {
        self.roles.entry(member.to_owned()).or_default().push(role.to_owned());
    }

    /// Whether a `g` line begins with this name. Only then does a group count.
    pub(super) fn binds(&self, member: &str) -> bool {
        self.roles.contains_key(member)
    }

    /// Takes in the lines of a text, and returns what is wrong with them.
    pub(super) fn read(&mut self, text: &str, mode: MatchMode) -> Vec<String> {
        let lines = text.trim_start_matches('\u{feff}').lines().map(str::trim);
        let lines = lines.filter(|line| !line.is_empty() && !line.starts_with('#'));
        lines.filter_map(|line| Some(format!("{line:?}: {}", self.read_line(line, mode).err()?))).collect()
    }

    fn read_line(&mut self, line: &str, mode: MatchMode) -> Result<(), String> {
        let fields = line::fields(line).unwrap_or_default();
        match fields.iter().map(String::as_str).collect::<Vec<_>>()[..] {
            ["g", member, role] => self.bind(member, role),
            ["p", subject, resource, action, object, effect] => {
                self.read_permission(subject, [resource, action, object], effect, mode)?;
            }
            _ => return Err(self.make_safe(line)),
        }
        match fields.iter().find(|field| field.ends_with(char::is_whitespace)) {
            Some(field) => Err(format!("the blank after {:?} counts as part of it", field.trim_end())),
            None => Ok(()),
        }
    }

    fn read_permission(&mut self, subject: &str, texts: [&str; 3], word: &str, mode: MatchMode) -> Result<(), String> {
        let effect = if says_allow(word) { Effect::Allow } else { Effect::Deny };
        let mut problem = (!matches!(word, "allow" | "deny")).then(|| format!("{word:?} is neither allow nor deny"));
        let patterns = texts.map(|text| {
            Pattern::new(text, mode).unwrap_or_else(|error| {
                problem = Some(error);
                Pattern::anything()
            })
        });
        if let (Some(problem), Effect::Allow) = (&problem, effect) {
            return Err(format!("{problem}, so the line allows nothing"));
        }
        self.add(subject, Permission::of(patterns, effect));
        problem.map_or(Ok(()), |problem| Err(format!("{problem}, so the line denies all that it might cover")))
    }

    fn make_safe(&mut self, line: &str) -> String {
        let expected = "expected `p, subject, resource, action, object, allow|deny` or `g, member, role`";
        let was_to_allow = line.rsplit([',', ' ']).find(|word| !word.is_empty()).is_some_and(says_allow);
        match line::likely_subject(line).filter(|_| !was_to_allow) {
            Some(subject) => {
                self.add(&subject, Permission::of([(); 3].map(|()| Pattern::anything()), Effect::Deny));
                format!("{expected}; until it is mended, {subject} is denied everything")
            }
            None => format!("{expected}; the line allows nothing"),
        }
    }
}

fn says_allow(word: &str) -> bool {
    word.to_ascii_lowercase().starts_with("allow")
}

impl Grants {
    pub(super) fn of(layers: &[&Rules], subject: &str, resource: Resource, action: &str) -> Self {
        let mut grants = Self::default();
        for name in with_roles(layers, subject) {
            let permissions = layers.iter().filter_map(|layer| layer.permissions.get(name)).flatten();
            for found in
                permissions.filter(|each| each.resource.matches(resource.name()) && each.action.matches(action))
            {
                match found.effect {
                    Effect::Allow => grants.allowed.push(found.object.clone()),
                    Effect::Deny => grants.denied.push(found.object.clone()),
                }
            }
        }
        grants
    }

    pub(super) fn cover(&self, object: &str) -> bool {
        let any = |patterns: &[Pattern]| patterns.iter().any(|pattern| pattern.matches(object));
        any(&self.allowed) && !any(&self.denied)
    }
}

fn with_roles<'a>(layers: &[&'a Rules], subject: &'a str) -> HashSet<&'a str> {
    let (mut reached, mut newest) = (HashSet::from([subject]), vec![subject]);
    for _ in 0..MAX_ROLE_DEPTH {
        let roles =
            newest.iter().flat_map(|member| layers.iter().filter_map(|layer| layer.roles.get(*member)).flatten());
        newest = roles.map(String::as_str).filter(|role| reached.insert(role)).collect();
    }
    reached
}
