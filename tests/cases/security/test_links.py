"""Links that come from Git. `cases/ui/test_browser.py` has those that the web UI itself must not follow."""

from lab.objects import config


def test_a_link_that_would_run_as_script_reaches_no_client(hub, deploy):
    good = ["Runbook|https://wiki.invalid/shop", "http://shop.invalid"]
    bad = ["javascript:alert(1)", "https://wiki.invalid|JavaScript:alert(1)", " data:text/html,x", "//other.invalid"]
    app = deploy({"app/a.yaml": config("a", {f"link.argocd.argoproj.io/l{number}": link for number, link in enumerate(good + bad)})})
    app.wait()
    assert sorted(app.until(lambda: app.get("status.summary.externalURLs"), "the links")) == good
    tree = app.until(lambda: hub.api("GET", f"applications/{app.name}/resource-tree")[1].get("nodes"), "the tree")
    assert sorted(tree[0]["networkingInfo"]["externalURLs"]) == good
