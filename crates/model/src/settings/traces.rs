//! Where traces are sent.

use super::Readers;
use crate::Confidential;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TraceSettings {
    /// `host:port` of a collector that takes OTLP over gRPC.
    pub address: String,
    pub insecure: bool,
    pub headers: Vec<(String, Confidential)>,
    pub attributes: Vec<(String, String)>,
}

impl TraceSettings {
    /// None if traces are off.
    pub(super) fn read(Readers { params, .. }: &mut Readers<'_>) -> Option<Self> {
        let address =
            params.key_or_variable("otlp.address", "ARGOCD_APPLICATION_CONTROLLER_OTLP_ADDRESS").parse(address);
        let insecure = params.key_or_variable("otlp.insecure", "ARGOCD_APPLICATION_CONTROLLER_OTLP_INSECURE");
        // A value that cannot be read must not send the headers in the clear.
        let insecure = insecure.guard(true, false);
        let headers = params
            .key_or_variable("otlp.headers", "ARGOCD_APPLICATION_CONTROLLER_OTLP_HEADERS")
            .parse(|text| pairs(text, '=', Confidential::new));
        let attributes = params
            .key_or_variable("otlp.attrs", "ARGOCD_APPLICATION_CONTROLLER_OTLP_ATTRS")
            .parse(|text| pairs(text, ':', str::to_owned));
        Some(Self {
            address: address?,
            insecure,
            headers: headers.unwrap_or_default(),
            attributes: attributes.unwrap_or_default(),
        })
    }
}

fn address(text: &str) -> Result<String, &'static str> {
    let has_port = text.rsplit_once(':').is_some_and(|(host, port)| !host.is_empty() && port.parse::<u16>().is_ok());
    if has_port && !text.contains(['/', '@']) { Ok(text.to_owned()) } else { Err("expected host:port") }
}

fn pairs<'a, T>(text: &'a str, separator: char, value: impl Fn(&'a str) -> T) -> Result<Vec<(String, T)>, String> {
    let pair =
        |item: &'a str| item.split_once(separator).map(|(key, text)| (key.trim().to_owned(), value(text.trim())));
    let all = text.split(',').filter(|item| !item.trim().is_empty()).map(pair).collect::<Option<_>>();
    all.ok_or_else(|| format!("expected key{separator}value pairs between commas"))
}
