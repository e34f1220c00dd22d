//! Splits a line of a policy as Go's CSV reader does: blanks before a field are dropped, and those after it are not.

/// None if a quote is out of place.
pub(super) fn fields(mut line: &str) -> Option<Vec<String>> {
    let mut fields = Vec::new();
    loop {
        line = line.trim_start();
        let (field, rest) = match line.strip_prefix('"') {
            Some(inside) => quoted(inside)?,
            None => {
                let (field, rest) = line.split_at(line.find([',', '"']).unwrap_or(line.len()));
                (field.to_owned(), rest)
            }
        };
        fields.push(field);
        if rest.is_empty() {
            return Some(fields);
        }
        line = rest.strip_prefix(',')?;
    }
}

/// The text up to the closing quote, and what follows that. A doubled quote stands for itself.
fn quoted(mut inside: &str) -> Option<(String, &str)> {
    let mut field = String::new();
    loop {
        let (piece, rest) = inside.split_once('"')?;
        field += piece;
        let Some(more) = rest.strip_prefix('"') else { return Some((field, rest)) };
        field.push('"');
        inside = more;
    }
}

/// Whom a line that cannot be read seems to be about.
pub(super) fn likely_subject(line: &str) -> Option<String> {
    let words = match fields(line) {
        Some(fields) if fields.len() > 1 => fields,
        _ if line.contains(',') => line.split(',').map(str::to_owned).collect(),
        _ => line.split_whitespace().map(str::to_owned).collect(),
    };
    // The leading `p` or `g` may be what is missing.
    let at = usize::from(words.first()?.trim().len() <= 2);
    words.get(at).map(|word| word.trim_matches([' ', '"']).to_owned())
}
