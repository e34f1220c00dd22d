mod actions;
mod jq;
mod jsonnet;
mod lua;
mod workers;

use trueup_script::Scripts;

const WORKER: &str = env!("CARGO_BIN_EXE_trueup-script-test-worker");

fn scripts() -> Scripts {
    Scripts::new(WORKER, &[])
}
