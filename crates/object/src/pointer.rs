//! JSON pointers, to and from the names that they lead through.

/// One name, as it is written between two slashes.
pub fn escape(name: &str) -> String {
    name.replace('~', "~0").replace('/', "~1")
}

pub fn join(path: &[String]) -> String {
    path.iter().map(|name| format!("/{}", escape(name))).collect()
}

pub fn split(pointer: &str) -> Vec<String> {
    pointer.split('/').skip(1).map(|name| name.replace("~1", "/").replace("~0", "~")).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_with_slashes_and_tildes_come_back() {
        let path = ["a/b", "~1", ""].map(String::from);
        assert_eq!(join(&path), "/a~1b/~01/");
        assert_eq!(split(&join(&path)), path);
    }
}
