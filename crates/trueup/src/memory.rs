//! The allocator, and giving back what a burst of work has left free.
//!
//! It is built without transparent huge pages, which come and go 2 MB at a time.

use std::{
    cell::Cell,
    time::{Duration, Instant},
};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const BETWEEN_RELEASES: Duration = Duration::from_secs(2);

/// Has the holes in used pages filled before a new page is begun. Call it before any thread is started.
pub(crate) fn pack_tightly() {
    mimalloc::option_set(mimalloc::sys::mi_option_page_full_retain, 0);
    mimalloc::option_set(mimalloc::sys::mi_option_page_max_candidates, 16);
}

/// For a thread that has run out of work. By itself mimalloc releases memory only while it is kept busy.
pub(crate) fn release() {
    thread_local! {
        static LAST: Cell<Instant> = Cell::new(Instant::now());
    }
    if LAST.get().elapsed() > BETWEEN_RELEASES {
        mimalloc::collect(true);
        LAST.set(Instant::now());
    }
}
