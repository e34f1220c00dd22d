//! Adds another replica's part of an answer to ours.

use serde_json::Value;
use trueup_object::ObjectExt;

pub(super) type Merge = fn(whole: &mut Value, part: Value, request: &Value);

/// Each replica has the entries that it made itself.
pub(super) fn timelines(whole: &mut Value, part: Value, request: &Value) {
    let mut items = [part.list_at(&["items"]), whole.list_at(&["items"])].concat();
    items.sort_by(|one, other| one.text_at(&["time"]).cmp(other.text_at(&["time"])));
    let limit = request["limit"].as_u64().filter(|limit| *limit > 0).map_or(usize::MAX, |limit| limit as usize);
    whole["items"] = items.split_off(items.len().saturating_sub(limit)).into();
}

/// A replica is connected only to the clusters of its own apps. Bad news counts most.
pub(super) fn cluster(whole: &mut Value, part: Value, _: &Value) {
    let rank = |cluster: &Value| {
        let status = cluster.text_at(&["connectionState", "status"]);
        (status == "Failed", !cluster.list_at(&["info", "apiVersions"]).is_empty(), status == "Successful")
    };
    if rank(&part) > rank(whole) {
        ["info", "connectionState", "serverVersion"].into_iter().for_each(|field| whole[field] = part[field].clone());
    }
}

pub(super) fn clusters(whole: &mut Value, part: Value, request: &Value) {
    let is_same = |one: &Value, other: &Value| ["server", "name", "project"].iter().all(|it| one[it] == other[it]);
    for ours in whole["items"].as_array_mut().into_iter().flatten() {
        if let Some(theirs) = part.list_at(&["items"]).iter().find(|theirs| is_same(ours, theirs)) {
            cluster(ours, theirs.clone(), request);
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn timelines_interleave_and_keep_the_newest() {
        let of = |times: &[&str]| json!({"items": times.iter().map(|time| json!({"time": time})).collect::<Value>()});
        for (limit, expected) in [(0, &["1", "2", "3"][..]), (2, &["2", "3"])] {
            let mut whole = of(&["2"]);
            timelines(&mut whole, of(&["1", "3"]), &json!({"limit": limit}));
            assert_eq!(whole, of(expected));
        }
    }

    #[test]
    fn a_failed_connection_outweighs_a_good_one_and_that_none() {
        let of = |status| json!({"items": [{"server": "a", "connectionState": {"status": status}}]});
        for (ours, theirs, shown) in [
            ("Unknown", "Successful", "Successful"),
            ("Successful", "Failed", "Failed"),
            ("Failed", "Unknown", "Failed"),
        ] {
            let mut whole = of(ours);
            clusters(&mut whole, of(theirs), &Value::Null);
            assert_eq!(whole["items"][0]["connectionState"]["status"], shown);
        }
    }
}
