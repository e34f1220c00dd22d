//! The hidden command under which this program runs users' scripts for itself.

use anyhow::Context;
use trueup_script::Scripts;

pub(crate) const COMMAND: &str = "script-worker";

pub(crate) fn scripts() -> anyhow::Result<Scripts> {
    let program = std::env::current_exe().context("cannot find this program, which scripts run in")?;
    Ok(Scripts::new(program, &[COMMAND]))
}

pub(crate) fn run() -> anyhow::Result<()> {
    Ok(trueup_script::serve_worker()?)
}
