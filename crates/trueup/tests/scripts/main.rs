//! `trueup-script` with the worker that it really has: this binary, under its hidden command.

mod actions;
mod jq;
mod jsonnet;
mod lua;
mod workers;

use trueup_script::Scripts;

const WORKER: &str = env!("CARGO_BIN_EXE_trueup");

fn scripts() -> Scripts {
    Scripts::new(WORKER, &["script-worker"])
}
