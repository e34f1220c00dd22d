//! Compressed JSON, for whatever is kept in memory in large numbers.

use std::{cell::RefCell, fmt, sync::Arc};

use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;
use zstd::bulk::{Compressor, Decompressor};

use crate::json;

/// Bits of JSON that most objects have. An object is too short to repeat them, so it would otherwise spell each out.
/// Nothing that is packed leaves the process, so they may change at any time.
const PHRASES: &[u8] = include_bytes!("phrases.txt");

thread_local! {
    // Setting a context up costs more than packing an object does.
    static COMPRESSOR: RefCell<Compressor<'static>> = RefCell::new(Compressor::with_dictionary(1, PHRASES).expect("any text will do"));
    static DECOMPRESSOR: RefCell<Decompressor<'static>> = RefCell::new(Decompressor::with_dictionary(PHRASES).expect("any text will do"));
}

/// A JSON document at about a twentieth of its size as a `Value`. Cheap to clone.
#[derive(Clone, PartialEq, Eq)]
pub struct Packed {
    frame: Arc<[u8]>,
    json_len: usize,
}

impl Packed {
    pub fn new(value: &impl Serialize) -> Self {
        Self::from_json(&json::to_vec(value))
    }

    pub fn from_json(json: &[u8]) -> Self {
        let frame = COMPRESSOR.with_borrow_mut(|zstd| zstd.compress(json)).expect("the buffer has the worst-case size");
        Self { frame: frame.into(), json_len: json.len() }
    }

    pub fn to_json(&self) -> Vec<u8> {
        DECOMPRESSOR.with_borrow_mut(|zstd| zstd.decompress(&self.frame, self.json_len)).expect("we wrote the frame")
    }

    /// Null if what was packed is not JSON within our limits, which a packed `Value` always is.
    pub fn to_value(&self) -> Value {
        self.decode().unwrap_or_default()
    }

    pub fn decode<T: DeserializeOwned>(&self) -> serde_json::Result<T> {
        json::parse(&self.to_json())
    }

    /// Bytes in memory.
    pub fn size(&self) -> usize {
        self.frame.len()
    }
}

/// The content may be a Secret.
impl fmt::Debug for Packed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Packed({} bytes)", self.json_len)
    }
}
