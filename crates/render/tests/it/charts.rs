//! A Helm repository on loopback.

use std::{collections::HashMap, sync::Arc};

use axum::{
    Router,
    http::{StatusCode, Uri},
};
use flate2::{Compression, write::GzEncoder};
use parking_lot::Mutex;
use serde_json::json;
use tokio::net::TcpListener;

use crate::bench::config_map;

pub(crate) struct Charts {
    pub(crate) url: String,
    files: Arc<Mutex<HashMap<String, Vec<u8>>>>,
}

impl Charts {
    pub(crate) async fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let charts = Self { url: format!("http://{}", listener.local_addr().unwrap()), files: Arc::default() };
        let files = charts.files.clone();
        let answer =
            move |uri: Uri| std::future::ready(files.lock().get(uri.path()).cloned().ok_or(StatusCode::NOT_FOUND));
        tokio::spawn(axum::serve(listener, Router::new().fallback(answer)).into_future());
        charts
    }

    pub(crate) fn put(&self, name: &str, content: impl Into<Vec<u8>>) {
        self.files.lock().insert(format!("/{name}"), content.into());
    }

    /// Makes these the versions of the chart `cache`, whose ConfigMap shows its version.
    pub(crate) fn publish(&self, versions: &[&str]) {
        let entry = |version: &&str| {
            let file = format!("cache-{version}.tgz");
            self.put(&file, package(version, "{version: {{ .Chart.Version }} }"));
            json!({"apiVersion": "v2", "name": "cache", "version": version, "urls": [file]})
        };
        let entries: Vec<_> = versions.iter().map(entry).collect();
        self.put("index.yaml", trueup_object::yaml::write(&json!({"apiVersion": "v1", "entries": {"cache": entries}})));
    }
}

pub(crate) fn package(version: &str, data: &str) -> Vec<u8> {
    let mut tar = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::fast()));
    let about = format!("apiVersion: v2\nname: cache\nversion: {version}\n");
    for (path, text) in [("cache/Chart.yaml", about), ("cache/templates/a.yaml", config_map("cache", data))] {
        let mut header = tar::Header::new_gnu();
        header.set_size(text.len() as u64);
        header.set_mode(0o644);
        tar.append_data(&mut header, path, text.as_bytes()).unwrap();
    }
    tar.into_inner().unwrap().finish().unwrap()
}
