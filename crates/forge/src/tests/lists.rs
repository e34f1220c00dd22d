//! Paging, conditional requests and rate limits.

use std::sync::atomic::{AtomicU64, Ordering};

use super::*;

const NEXT: (&str, &str) = ("link", r#"<http://elsewhere.invalid/other/path?page=2>; rel="next""#);

#[tokio::test]
async fn every_way_to_announce_a_page_is_followed_on_the_same_host() {
    for announcement in [NEXT, ("x-next-page", "2"), ("x-total-count", "3")] {
        let host = Host::start(move |request| match (request.path.as_str(), request.value("page")) {
            ("/api/v3/repos/acme/shop/pulls", "") => reply(200, &[announcement], pulls([1, 2])),
            ("/api/v3/repos/acme/shop/pulls", "2") => ok(pulls([2, 3])),
            _ => reply(404, &[], json!({})),
        })
        .await;
        assert_eq!(Hub::new().numbers(host.github()).await, Ok(vec![1, 2, 3]), "{announcement:?}");
    }
}

#[tokio::test]
async fn a_page_that_fails_in_any_way_is_an_error() {
    type Page = fn() -> Response;
    let cases: [(Page, &str); 8] = [
        (|| reply(502, &[], json!({"message": format!("bad {TOKEN}")})), "HTTP 502: bad ***"),
        (|| reply(404, &[], json!({})), "a page is missing"),
        (|| reply(203, &[], json!([])), "HTTP 203"),
        (|| ok(json!({"message": TOKEN})), "unexpected content"),
        (|| ok(json!([{"number": 3}])), "missing field"),
        (|| "[".into_response(), "cut off"),
        (|| reply(200, &[NEXT], pulls([3])), "circle"),
        (|| vec![b' '; 33 << 20].into_response(), "size limit"),
    ];
    for (second, words) in cases {
        let host =
            Host::start(move |it| if it.value("page") == "2" { second() } else { reply(200, &[NEXT], pulls([1])) })
                .await;
        let mut generator = host.github();
        generator["continueOnRepoNotFoundError"] = true.into();
        fails_with(Hub::new().numbers(generator).await, words);
    }
}

#[tokio::test]
async fn a_missing_repository_is_empty_only_on_request() {
    let (host, hub) = (Host::with_routes(Vec::new()).await, Hub::new());
    let mut generator = host.github();
    fails_with(hub.numbers(generator.clone()).await, "HTTP 404");
    generator["continueOnRepoNotFoundError"] = true.into();
    assert_eq!(hub.numbers(generator).await, Ok(Vec::new()));
}

#[tokio::test]
async fn an_item_that_slips_between_pages_is_not_lost() {
    for closed_after in 1..=3 {
        let asked = AtomicU64::new(0);
        let host = Host::start(move |request| {
            let first = if asked.fetch_add(1, Ordering::Relaxed) < closed_after { 1 } else { 2 };
            match request.value("page") {
                "" => reply(200, &[NEXT], pulls(first..first + 2)),
                _ => ok(pulls(first + 2..=5)),
            }
        })
        .await;
        let numbers = Hub::new().numbers(host.github()).await.unwrap();
        assert!(numbers.ends_with(&[2, 3, 4, 5]), "{numbers:?}");
    }
}

#[tokio::test]
async fn an_unchanged_page_is_not_sent_again_and_is_kept_for_its_token_alone() {
    let host = Host::start(|request| match request.header("if-none-match") {
        "\"v1\"" => StatusCode::NOT_MODIFIED.into_response(),
        _ => reply(200, &[("etag", "\"v1\"")], pulls([7])),
    })
    .await;
    let mut hub = Hub::new();
    for token in [TOKEN, TOKEN, "another"] {
        hub.secret("argocd/token", "", &[("token", token)]);
        assert_eq!(hub.numbers(host.github()).await, Ok(vec![7]));
    }
    assert_eq!(host.seen("if-none-match"), ["", "\"v1\"", ""]);
}

#[tokio::test]
async fn a_full_last_page_is_asked_for_again_since_one_may_have_come_after_it() {
    let (host, hub) = (Host::start(|_| reply(200, &[("etag", "\"v1\"")], pulls(1..=100))).await, Hub::new());
    for _ in 0..2 {
        hub.numbers(host.github()).await.unwrap();
    }
    assert_eq!(host.seen("if-none-match"), ["", ""]);
}

#[tokio::test]
async fn a_brief_rate_limit_is_waited_out_and_under_a_long_one_nothing_is_sent() {
    let asked = AtomicU64::new(0);
    let host = Host::start(move |_| match asked.fetch_add(1, Ordering::Relaxed) {
        0 => reply(429, &[("retry-after", "1")], json!({})),
        1 => ok(pulls([1])),
        _ => reply(403, &[("retry-after", "600")], json!({})),
    })
    .await;
    let hub = Hub::new();
    assert_eq!(hub.numbers(host.github()).await, Ok(vec![1]));
    for _ in 0..2 {
        let error = hub.pulls(host.github()).await.unwrap_err();
        assert!(error.retry_after().unwrap().as_secs() > 500, "{error}");
    }
    assert_eq!(host.requests.lock().len(), 3);
}

#[tokio::test]
async fn a_limit_that_only_the_message_tells_of_is_kept_for_a_minute() {
    let host = Host::start(|_| reply(403, &[], json!({"message": "You have exceeded a secondary rate limit."}))).await;
    let hub = Hub::new();
    for _ in 0..2 {
        let error = hub.pulls(host.github()).await.unwrap_err();
        assert!(error.retry_after().is_some(), "{error}");
    }
    assert_eq!(host.requests.lock().len(), 1);
}
