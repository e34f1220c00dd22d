//! The decoded values of a Secret.

use std::collections::BTreeMap;

use base64::{Engine, prelude::BASE64_STANDARD};
use secrecy::{ExposeSecret, SecretSlice, SecretString};

use crate::StringMap;

#[derive(Clone, Debug, Default)]
pub struct SecretData(BTreeMap<String, SecretSlice<u8>>);

impl SecretData {
    /// From a Secret's `data`.
    pub fn decode(data: &StringMap) -> Self {
        let decode = |encoded| BASE64_STANDARD.decode(encoded).unwrap_or_default().into();
        Self(data.iter().map(|(key, encoded)| (key.clone(), decode(encoded))).collect())
    }

    /// For a value that is no secret, such as a URL. Empty if absent or not UTF-8.
    pub fn text(&self, key: &str) -> &str {
        self.0.get(key).and_then(|value| str::from_utf8(value.expose_secret()).ok()).unwrap_or_default()
    }

    /// None if absent or empty.
    pub fn secret(&self, key: &str) -> Option<SecretString> {
        self.bytes(key).map(|value| String::from_utf8_lossy(value.expose_secret()).as_ref().into())
    }

    /// None if absent or empty.
    pub fn bytes(&self, key: &str) -> Option<SecretSlice<u8>> {
        self.0.get(key).filter(|value| !value.expose_secret().is_empty()).cloned()
    }

    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }
}

impl<K: Into<String>, V: Into<String>> FromIterator<(K, V)> for SecretData {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(pairs: I) -> Self {
        Self(pairs.into_iter().map(|(key, value)| (key.into(), value.into().into_bytes().into())).collect())
    }
}
