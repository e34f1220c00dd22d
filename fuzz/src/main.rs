//! One fuzzer for every target, so that it is built and linked once. `FUZZ_TARGET` chooses; `fuzz/run` sets it.
//!
//! No input may panic, hang or exhaust memory. Where a target asserts more, it says what.

#![no_main]

// Their crates would bring Git, TLS and the Kubernetes client into the build.
#[allow(dead_code)]
#[path = "../../crates/policy/src/cron.rs"]
mod cron;
#[allow(dead_code)]
#[path = "../../crates/notify/src/expr/mod.rs"]
mod expr;
#[allow(dead_code, unused_imports)]
#[path = "../../crates/source/src/webhook/mod.rs"]
mod webhook;

mod documents;
mod languages;
mod requests;
mod rules;

use std::sync::LazyLock;

static TARGET: LazyLock<fn(&[u8])> =
    LazyLock::new(|| match std::env::var("FUZZ_TARGET").unwrap_or_default().as_str() {
        "yaml" => documents::yaml,
        "paths" => documents::paths,
        "policy" => rules::policy,
        "cron" => rules::cron,
        "constraints" => rules::constraints,
        "webhooks" => requests::webhooks,
        "protobuf" => requests::protobuf,
        "rest" => requests::rest,
        "templates" => languages::templates,
        "functions" => languages::functions,
        "expressions" => languages::expressions,
        other => panic!("FUZZ_TARGET: there is no target {other:?}"),
    });

libfuzzer_sys::fuzz_target!(|input: &[u8]| TARGET(input));

/// The input's first lines, and then all the rest. Those that it lacks are empty.
fn parts<const COUNT: usize>(input: &[u8]) -> [String; COUNT] {
    let mut lines = input.splitn(COUNT, |byte| *byte == b'\n');
    std::array::from_fn(|_| String::from_utf8_lossy(lines.next().unwrap_or_default()).into_owned())
}
