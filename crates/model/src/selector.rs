//! Label selectors, and their form as text: `tier=web,team in (shop,bank),!legacy`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::apply;

use crate::{StringMap, is_empty};

#[apply(_ => #[serde(default, skip_serializing_if = "is_empty")])]
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct LabelSelector {
    pub match_labels: StringMap,
    pub match_expressions: Vec<LabelRequirement>,
}

#[apply(_ => #[serde(default, skip_serializing_if = "is_empty")])]
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct LabelRequirement {
    #[serde_with(skip_apply)]
    pub key: String,
    #[serde_with(skip_apply)]
    pub operator: String,
    pub values: Vec<String>,
}

impl LabelSelector {
    /// An empty selector matches everything. An operator that Kubernetes does not know is returned as the error.
    pub fn matches(&self, labels: &StringMap) -> Result<bool, &str> {
        let mut matches = self.match_labels.iter().all(|(key, value)| labels.get(key) == Some(value));
        for LabelRequirement { key, operator, values } in &self.match_expressions {
            let listed = labels.get(key).map(|value| values.contains(value));
            matches &= match operator.as_str() {
                "In" => listed == Some(true),
                "NotIn" => listed != Some(true),
                "Exists" => listed.is_some(),
                "DoesNotExist" => listed.is_none(),
                unknown => return Err(unknown),
            };
        }
        Ok(matches)
    }
}

pub fn parse(text: &str) -> Result<LabelSelector, String> {
    let mut is_in_list = false;
    let terms = text.split(|character| {
        is_in_list = (is_in_list || character == '(') && character != ')';
        character == ',' && !is_in_list
    });
    let terms = terms.map(str::trim).filter(|_| !text.trim().is_empty());
    let read = terms.map(|term| requirement(term).ok_or_else(|| format!("cannot read \"{term:.100}\"")));
    Ok(LabelSelector { match_expressions: read.collect::<Result<_, _>>()?, ..LabelSelector::default() })
}

fn requirement(term: &str) -> Option<LabelRequirement> {
    let (key, operator, values) = if let Some((head, list)) = term.split_once('(') {
        let (key, word) = head.trim_end().rsplit_once(char::is_whitespace)?;
        let (_, operator) = [("in", "In"), ("notin", "NotIn")].into_iter().find(|(known, _)| *known == word)?;
        (key, operator, list.strip_suffix(')')?.split(',').collect())
    } else if let Some((key, value)) = term.split_once("!=") {
        (key, "NotIn", vec![value])
    } else if let Some((key, value)) = term.split_once("==").or_else(|| term.split_once('=')) {
        (key, "In", vec![value])
    } else {
        term.strip_prefix('!').map_or((term, "Exists", Vec::new()), |key| (key, "DoesNotExist", Vec::new()))
    };
    let is_word =
        |word: &str| word.chars().all(|character| character.is_ascii_alphanumeric() || "-_./".contains(character));
    let (key, values) = (key.trim(), values.into_iter().map(|value| value.trim().to_owned()).collect::<Vec<_>>());
    let is_valid = !key.is_empty() && is_word(key) && values.iter().all(|value| is_word(value));
    is_valid.then(|| LabelRequirement { key: key.to_owned(), operator: operator.to_owned(), values })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_form_is_read_and_anything_else_is_refused() {
        let labels = [("tier".to_owned(), "web".to_owned()), ("a.io/team".to_owned(), "shop".to_owned())].into();
        let matches = |text| parse(text).map(|selector| selector.matches(&labels).unwrap());
        for text in
            ["", "tier", "tier=web", "tier == web", "other!=x", "!other", "a.io/team in (bank, shop),tier notin (db)"]
        {
            assert_eq!(matches(text), Ok(true), "{text}");
        }
        for text in ["other", "tier=", "tier!=web", "!tier", "tier,a.io/team notin (shop,bank)"] {
            assert_eq!(matches(text), Ok(false), "{text}");
        }
        for text in ["=web", "tier,", "tier in (web", "tier within (web)", "tier>1", "a=b=c"] {
            assert!(matches(text).is_err(), "{text}");
        }
    }
}
