//! The decoded values of a Secret.

use std::collections::BTreeMap;

use base64::{Engine, prelude::BASE64_STANDARD};
use secrecy::{ExposeSecret, SecretString};

use crate::StringMap;

#[derive(Clone, Debug, Default)]
pub struct SecretData(BTreeMap<String, SecretString>);

impl SecretData {
    /// From a Secret's `data`.
    pub fn decode(data: &StringMap) -> Self {
        let decode =
            |encoded| String::from_utf8_lossy(&BASE64_STANDARD.decode(encoded).unwrap_or_default()).into_owned();
        data.iter().map(|(key, encoded)| (key, decode(encoded))).collect()
    }

    /// For a value that is no secret, such as a URL. Empty if absent.
    pub fn text(&self, key: &str) -> &str {
        self.0.get(key).map_or("", ExposeSecret::expose_secret)
    }

    /// None if absent or empty.
    pub fn secret(&self, key: &str) -> Option<SecretString> {
        self.0.get(key).filter(|value| !value.expose_secret().is_empty()).cloned()
    }

    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }
}

impl<K: Into<String>, V: Into<String>> FromIterator<(K, V)> for SecretData {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(pairs: I) -> Self {
        Self(pairs.into_iter().map(|(key, value)| (key.into(), value.into().into())).collect())
    }
}
