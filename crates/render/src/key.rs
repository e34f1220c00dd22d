//! Cache keys. Projects share the cache and choose what is hashed, so the hash must resist collisions.

use std::hash::{Hash, Hasher};

use aws_lc_rs::digest::{SHA256, digest};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Key([u8; 32]);

impl Key {
    pub(crate) fn of(value: &impl Hash) -> Self {
        let mut material = Material::default();
        material.add(value);
        material.key()
    }
}

/// The bytes that a key is made from.
pub(crate) struct Material(Vec<u8>);

impl Default for Material {
    fn default() -> Self {
        Self(Vec::with_capacity(1024))
    }
}

impl Material {
    pub(crate) fn add(&mut self, value: impl Hash) {
        value.hash(self);
    }

    pub(crate) fn key(&self) -> Key {
        let mut key = [0; 32];
        key.copy_from_slice(digest(&SHA256, &self.0).as_ref());
        Key(key)
    }
}

impl Hasher for Material {
    fn write(&mut self, bytes: &[u8]) {
        self.0.extend_from_slice(bytes);
    }

    fn finish(&self) -> u64 {
        self.key().0.iter().take(8).fold(0, |short, byte| short << 8 | u64::from(*byte))
    }
}
