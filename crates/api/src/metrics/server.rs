//! The series of the API and of the process.

use std::{collections::HashMap, fmt};

use cpu_time::ProcessTime;
use jiff::Timestamp;
use parking_lot::Mutex;
use prometheus_client::metrics::{counter::ConstCounter, gauge::ConstGauge};
use tonic::Code;
use trueup_schema::Method;

use super::Page;
use crate::Api;

/// Calls by method and outcome, from every door. A stream counts when it has opened.
#[derive(Default)]
pub(crate) struct CallCounts(Mutex<HashMap<(String, Code), u64>>);

impl CallCounts {
    pub(crate) fn count(&self, method: &Method, code: Code) {
        *self.0.lock().entry((method.name.clone(), code)).or_default() += 1;
    }
}

fn call_labels(method: &str, code: Code) -> [(&'static str, String); 4] {
    let (service, name) = method.split_once('/').unwrap_or_default();
    let shape = match trueup_schema::method(method) {
        Some(method) if method.streams_replies => "server_stream",
        Some(method) if method.streams_requests => "client_stream",
        _ => "unary",
    };
    // As Go spells them.
    let code = match code {
        Code::Ok => "OK".to_owned(),
        Code::Cancelled => "Canceled".to_owned(),
        other => format!("{other:?}"),
    };
    [("grpc_service", service.into()), ("grpc_method", name.into()), ("grpc_type", shape.into()), ("grpc_code", code)]
}

pub(super) fn write(page: &mut Page<'_>, api: &Api, started_at: Timestamp) -> fmt::Result {
    page.gauges("argocd_info", "trueup's version", [([("version", env!("CARGO_PKG_VERSION"))], 1_i64)])?;

    let share = api.store.share().view().borrow().clone();
    page.single("trueup_replicas", "The replicas that share the apps", &ConstGauge::new(share.peers.len() as i64 + 1))?;
    page.single("trueup_replica_slots", "This replica's share, of 128", &ConstGauge::new(share.slots.count() as i64))?;

    let (accepted, refused) = api.logins.login_counts();
    let logins = [([("status", "success")], accepted), ([("status", "failure")], refused)];
    page.counters("argocd_login_request_total", "Attempts to log in", logins)?;

    let calls = api.call_counts.0.lock().clone();
    let calls = calls.into_iter().map(|((method, code), count)| (call_labels(&method, code), count));
    page.counters("grpc_server_handled_total", "Calls over REST, gRPC and gRPC-Web", calls)?;

    page.single("process_start_time_seconds", "When serving began", &ConstGauge::new(started_at.as_second()))?;
    if let Ok(spent) = ProcessTime::try_now() {
        let seconds = ConstCounter::new(spent.as_duration().as_secs_f64());
        page.single("process_cpu_seconds", "CPU time, without that of child programs", &seconds)?;
    }
    if let Some(memory) = memory_stats::memory_stats() {
        page.single("process_resident_memory_bytes", "Resident memory", &ConstGauge::new(memory.physical_mem as i64))?;
    }
    Ok(())
}
