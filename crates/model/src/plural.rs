//! Sources and revisions each have a singular field and a plural one. The plural wins unless it is empty.

use crate::Source;

pub(crate) fn sources<'a>(one: &'a Option<Source>, many: &'a [Source]) -> &'a [Source] {
    if many.is_empty() { one.as_slice() } else { many }
}

pub(crate) fn revisions<'a>(one: &'a String, many: &'a [String]) -> &'a [String] {
    if many.is_empty() && !one.is_empty() { std::slice::from_ref(one) } else { many }
}
