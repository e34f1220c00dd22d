//! Turns any text into something that Kubernetes takes as a name.

const MAX_NAME: usize = 253;

/// Lower case, with `-` for everything but letters, digits and dots.
pub fn normalize(name: &str) -> String {
    let allowed = |character: char| character.is_ascii_alphanumeric() || character == '.';
    let lower = name.chars().filter_map(|character| character.to_lowercase().next());
    let name: String = lower.map(|character| if allowed(character) { character } else { '-' }).take(MAX_NAME).collect();
    name.trim_matches(['-', '.']).to_owned()
}

/// Words in lower-case ASCII with one `-` between them. `smart` cuts between words where it can, and takes 0 for no limit.
pub fn slug(text: &str, max_length: usize, smart: bool) -> String {
    let spelled = text.trim().replace(['"', '\'', '’'], "").replace('&', "and").replace('@', "at");
    let mut ascii = String::with_capacity(spelled.len());
    // Characters past the basic plane, emoji among them, have no spelling in Argo CD.
    ascii.extend(spelled.chars().filter(|character| *character <= '\u{ffff}').filter_map(deunicode::deunicode_char));
    ascii.make_ascii_lowercase();
    if !smart {
        ascii.truncate(max_length);
    }
    let words = ascii.split(|character: char| !character.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let mut slug = words.collect::<Vec<&str>>().join("-");
    if max_length > 0 && slug.len() > max_length {
        slug.truncate(slug[..=max_length].rfind('-').unwrap_or(max_length));
    }
    slug
}

pub(crate) fn slugify(name: &str, max_length: usize, smart: bool) -> String {
    slug(&normalize(name), max_length, smart)
}
