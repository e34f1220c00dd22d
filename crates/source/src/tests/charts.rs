use aws_lc_rs::digest;
use flate2::{Compression, write::GzEncoder};
use serde_json::json;

use super::host::{Host, basic};
use super::*;
use crate::Dependency;

const CHART_LAYER: &str = "application/vnd.cncf.helm.chart.content.v1.tar+gzip";
const IMAGE_LAYER: &str = "application/vnd.oci.image.layer.v1.tar+gzip";

fn package(text: &str) -> Vec<u8> {
    let (mut tar, mut header) =
        (tar::Builder::new(GzEncoder::new(Vec::new(), Compression::fast())), tar::Header::new_gnu());
    header.set_size(text.len() as u64);
    tar.append_data(&mut header, "shop/a", text.as_bytes()).unwrap();
    tar.into_inner().unwrap().finish().unwrap()
}

fn sha256(bytes: &[u8]) -> String {
    format!("sha256:{}", hex::encode(digest::digest(&digest::SHA256, bytes)))
}

/// `releases` are versions and their content; the archives go to `store`.
fn publish(host: &Host, store: &Host, releases: Pairs) {
    let prefix = if host.url == store.url { String::new() } else { format!("{}/charts/", store.url) };
    let entries = releases.iter().map(|(version, text)| {
        store.put(&format!("/charts/{version}.tgz"), package(text));
        json!({"version": version, "digest": sha256(text.as_bytes()), "urls": [format!("{prefix}{version}.tgz")]})
    });
    host.put("/charts/index.yaml", json!({"entries": {"shop": entries.collect::<Vec<_>>()}}).to_string());
}

/// Returns the digests of the manifest and of its first layer.
fn push(host: &Host, tag: &str, layer_types: &[&str], text: &str) -> [String; 2] {
    let layer = package(text);
    let layers: Vec<_> = layer_types.iter().map(|it| json!({"mediaType": it, "digest": sha256(&layer)})).collect();
    let config = if layer_types == [CHART_LAYER] { "application/vnd.cncf.helm.config.v1+json" } else { "other" };
    let manifest = json!({"config": {"mediaType": config}, "layers": layers}).to_string();
    let digests = [sha256(manifest.as_bytes()), sha256(&layer)];
    host.put(&format!("/v2/team/shop/blobs/{}", digests[1]), layer);
    for reference in [tag, &digests[0]] {
        host.put(&format!("/v2/team/shop/manifests/{reference}"), &*manifest);
    }
    digests
}

fn chart(url: &str, version: &str) -> Source {
    Source { chart: "shop".to_owned(), ..at(url, version) }
}

#[tokio::test]
async fn a_chart_follows_its_index() {
    let mut lab = Lab::new();
    let host = Host::start(&lab).await;
    let url = format!("{}/charts", host.url);
    publish(&host, &host, &[("v1.0.0", "old"), ("1.1.0", "new"), ("2.0.0", &"x".repeat(5000))]);
    lab.param("reposerver.helm.manifest.max.extracted.size", "4Ki");
    for (version, wanted) in [
        ("1.0.0", "old"),
        ("1.*", "new"),
        ("2.0.0", "exceeds the size limit of 4096 bytes"),
        ("3.0.0", "version \"3.0.0\" of chart \"shop\" not found"),
    ] {
        assert_says(lab.read(&chart(&url, version), "a").await, wanted);
    }
    assert_says(lab.read(&Source { chart: "gone".to_owned(), ..at(&url, "*") }, "a").await, "chart \"gone\" not found");
    assert_eq!(host.state.lock().log.iter().filter(|it| it.0 == 200 && it.1.ends_with("index.yaml")).count(), 1);

    publish(&host, &host, &[("v1.0.0", "published again")]);
    assert_eq!(lab.read(&chart(&url, "1.0.0"), "a").await, "published again");
    fs::remove_dir_all(lab.home.path().join("data")).unwrap();
    assert_eq!(lab.read(&chart(&url, "1.0.0"), "a").await, "published again");
    host.state.lock().is_down = true;
    assert_eq!(lab.read(&chart(&url, "1.0.0"), "a").await, "published again");
    assert_says(lab.read(&chart(&url, "1.*"), "a").await, "HTTP 503");
}

#[tokio::test]
async fn a_password_serves_only_its_project_and_its_server() {
    let mut lab = Lab::new();
    let (host, store) = (Host::start(&lab).await, Host::start(&lab).await);
    let url = format!("{}/charts/", host.url);
    publish(&host, &store, &[("1.2.3", "private")]);
    host.demand("me:pw");
    lab.secret(&[("url", &url), ("name", "team"), ("project", "default"), ("username", "me"), ("password", "pw")]);
    let mut source = chart(&url, "1.2.3");
    assert_eq!(lab.read(&source, "a").await, "private");
    assert_says(lab.resolve_in("other", &source).await.unwrap_err(), "authentication failed");
    source.helm.get_or_insert_default().pass_credentials = true;
    assert_eq!(lab.read(&source, "a").await, "private");
    assert_eq!(store.state.lock().log.iter().map(|it| it.2.clone()).collect::<Vec<_>>(), ["".into(), basic("me:pw")]);

    store.demand("me:pw");
    for (repository, is_permitted, wanted) in [
        ("@team", true, "1.2.3"),
        (&*url, true, "1.2.3"),
        (&*url, false, "authentication failed"),
        ("alias:team", false, "no repository Secret that the project permits"),
    ] {
        let permitted = &move |_: &str| is_permitted;
        let dependency = Dependency {
            repository,
            name: "shop",
            version: "1.2",
            project: "default",
            permitted,
            pass_credentials: true,
        };
        let found = lab.sources.dependency(dependency, Instant::now()).await;
        assert_says(found.map_or_else(|error| error.to_string(), |archive| archive.version), wanted);
    }
}

#[tokio::test]
async fn a_registry_gives_charts_and_images_for_a_token() {
    let mut lab = Lab::new();
    let (host, login) = (Host::start(&lab).await, Host::start(&lab).await);
    let (charts, image) = (host.url.replace("http://", "") + "/team", host.url.replace("http", "oci") + "/team/shop");
    login.demand("me:pw");
    login.put("/token", r#"{"access_token": "granted"}"#);
    host.state.lock().guard = Some(("Bearer granted".to_owned(), format!("Bearer realm=\"{}/token\"", login.url)));
    for url in [&charts, &image] {
        let secret = [("url", &**url), ("insecureOCIForceHttp", "true"), ("username", "me")];
        lab.secret(&[&secret[..], &[("password", "pw")]].concat());
        lab.secret(&[&secret[..], &[("password", "guess"), ("project", "other")]].concat());
    }
    host.put("/v2/team/shop/tags/list", r#"{"tags": ["1.0.0_build", "2.0.0", "stable"]}"#);
    push(&host, "1.0.0_build", &[CHART_LAYER], "chart");
    let [digest, _] = push(&host, "2.0.0", &[IMAGE_LAYER, "text/plain"], "image");
    push(&host, "double", &[IMAGE_LAYER, IMAGE_LAYER], "double");
    push(&host, "docker", &["application/vnd.docker.image.rootfs.diff.tar.gzip"], "docker");
    let [_, layer] = push(&host, "swapped", &[IMAGE_LAYER], "honest");
    host.put(&format!("/v2/team/shop/blobs/{layer}"), package("swapped"));

    assert_eq!(lab.resolve_in("default", &chart(&charts, "^1")).await.unwrap().revision(), "1.0.0+build");
    assert_eq!(lab.resolve_in("default", &at(&image, "2.*")).await.unwrap().revision(), digest);
    for (source, path, wanted) in [
        (chart(&charts, "1.0.0+build"), "a", "chart"),
        (at(&image, "1.x"), "a", "chart"),
        (at(&image, &digest), "shop/a", "image"),
    ] {
        assert_eq!(lab.read(&source, path).await, wanted);
        assert_says(lab.resolve_in("other", &source).await.unwrap_err(), "authentication failed");
    }
    for (source, wanted) in [
        (chart(&charts, "3.0.0"), "version \"3.0.0\" of chart \"shop\" not found"),
        (chart(&charts, "2.0.0"), "is not a Helm chart"),
        (at(&image, "../other"), "not found"),
        (at(&image, "double"), "exactly one layer"),
        (at(&image, "docker"), "reposerver.oci.layer.media.types"),
        (at(&image, "swapped"), "asked for sha256:"),
    ] {
        assert_says(lab.read(&source, "a").await, wanted);
    }
}

#[tokio::test]
async fn tags_are_read_past_a_full_page_that_has_no_link() {
    let mut lab = Lab::new();
    let host = Host::start(&lab).await;
    let image = host.url.replace("http", "oci") + "/team/shop";
    lab.secret(&[("url", &image), ("insecureOCIForceHttp", "true")]);
    let page: Vec<_> = (1000..2000).map(|patch| format!("1.0.{patch}")).collect();
    host.put("/v2/team/shop/tags/list", serde_json::json!({"tags": page}).to_string());
    let [first, _] = push(&host, "1.0.1999", &[IMAGE_LAYER], "first");
    // So far it ignores `last`.
    assert_eq!(lab.resolve_in("default", &at(&image, "1.x")).await.unwrap().revision(), first);
    host.put("/v2/team/shop/tags/list?n=1000&last=1.0.1999", r#"{"tags": ["1.1.0"]}"#);
    let [second, _] = push(&host, "1.1.0", &[IMAGE_LAYER], "second");
    assert_eq!(lab.resolve_in("default", &at(&image, "1.x")).await.unwrap().revision(), second);
}
