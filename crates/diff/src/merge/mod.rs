//! The two kinds of apply, carried out on a copy of the live object.

mod exclusive;
pub(crate) mod field_set;
pub(crate) mod ownership;
pub(crate) mod structured;
pub(crate) mod three_way;
