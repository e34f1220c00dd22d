//! Values that a browser keeps for us, and can neither read nor change.

use aws_lc_rs::{
    aead::{AES_256_GCM, Aad, LessSafeKey, NONCE_LEN, Nonce, UnboundKey},
    hmac,
};
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use serde::{Serialize, de::DeserializeOwned};

use crate::{AccessError, random};

/// Part of the key, so that a cookie in another format does not open.
const FORMAT: &str = "trueup cookie v1";

pub(super) fn seal(server_key: &[u8], purpose: &str, value: &impl Serialize) -> Result<String, AccessError> {
    let nonce = random::<NONCE_LEN>()?;
    let sealed = || {
        let mut bytes = serde_json::to_vec(value).ok()?;
        let key = key(server_key, purpose)?;
        key.seal_in_place_append_tag(Nonce::assume_unique_for_key(nonce), Aad::empty(), &mut bytes).ok()?;
        Some(BASE64_URL_SAFE_NO_PAD.encode([&nonce[..], &bytes].concat()))
    };
    sealed().ok_or_else(|| AccessError::Internal("cannot seal a cookie".to_owned()))
}

pub(super) fn open<T: DeserializeOwned>(server_key: &[u8], purpose: &str, sealed: &str) -> Option<T> {
    let mut bytes = BASE64_URL_SAFE_NO_PAD.decode(sealed).ok()?;
    let (nonce, rest) = bytes.split_first_chunk_mut::<NONCE_LEN>()?;
    let plain =
        key(server_key, purpose)?.open_in_place(Nonce::assume_unique_for_key(*nonce), Aad::empty(), rest).ok()?;
    serde_json::from_slice(plain).ok()
}

fn key(server_key: &[u8], purpose: &str) -> Option<LessSafeKey> {
    let derived = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, server_key), format!("{FORMAT} {purpose}").as_bytes());
    UnboundKey::new(&AES_256_GCM, derived.as_ref()).ok().map(LessSafeKey::new)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn opens_only_unchanged_with_the_same_key_and_purpose() {
        let sealed = seal(b"key", "grant", &"value").unwrap();
        let opened = |key: &[u8], purpose, text: &str| open::<String>(key, purpose, text);
        assert_eq!(opened(b"key", "grant", &sealed).as_deref(), Some("value"));
        assert_eq!([opened(b"other", "grant", &sealed), opened(b"key", "attempt", &sealed)], [None, None]);
        assert!((0..sealed.len()).all(|length| opened(b"key", "grant", &sealed[..length]).is_none()));
    }
}
