use std::time::Duration;

use futures::future::join_all;

use super::host::Host;
use super::*;

fn mirror(lab: &Lab) -> PathBuf {
    fs::read_dir(lab.home.path().join("data/sources-v1/git")).unwrap().next().unwrap().unwrap().path()
}

fn packs(lab: &Lab) -> Vec<PathBuf> {
    let files = fs::read_dir(mirror(lab).join("objects/pack")).unwrap().map(|file| file.unwrap().path());
    files.filter(|path| path.extension().is_some_and(|it| it == "pack")).collect()
}

#[tokio::test]
async fn every_form_of_revision_is_read_from_new_and_old_servers() {
    for is_old in [false, true] {
        let lab = Lab::new();
        let (repo, host) = (lab.repo("shop"), Host::start(&lab).await);
        host.state.lock().is_old = is_old;
        let [first, second] = ["first", "second"].map(|text| repo.commit(&[("a", text)]));
        repo.commit(&[("a", "tagged")]);
        repo.git(&["tag", "-a", "-m", "release", "v1.2.0"]);
        let last = repo.commit(&[("a", "last")]);
        let url = format!("{}/git/shop", host.url);
        for (revision, wanted) in [(&*first, "first"), (&second[..8], "second"), ("1.x", "tagged"), ("", "last")] {
            assert_eq!(lab.read(&at(&url, revision), "a").await, wanted);
        }
        for unknown in ["gone", "--upload-pack=x", "0000000", &"1".repeat(40)] {
            assert_says(lab.read(&at(&url, unknown), "a").await, "unable to resolve");
        }
        assert_says(lab.read(&at(&format!("{url}-gone"), "main"), "a").await, "repository not found");
        let resolved = lab.resolve_in("default", &at(&url, &last[..7])).await.unwrap();
        let info = lab.sources.commit_info(&resolved).await.unwrap();
        assert_eq!(
            (resolved.revision(), &*info.author, &*info.message),
            (&*last, "Lab <lab@example.invalid>", "change")
        );
    }
}

#[tokio::test]
async fn many_apps_share_one_listing_and_one_fetch() {
    let lab = Lab::new();
    let repo = lab.repo("shop");
    let source = at(&repo.url(), "main");
    for round in 1..=2 {
        let (commit, since) = (repo.commit(&[]), Instant::now());
        join_all((0..200).map(|_| async {
            let resolved = lab.sources.resolve(&source, "main", "default", since).await.unwrap();
            assert_eq!(resolved.revision(), commit);
            lab.sources.snapshot(&resolved).await.unwrap();
        }))
        .await;
        assert_eq!([lab.requests("ls-remote"), lab.requests("fetch")], [round; 2]);
    }
}

#[tokio::test]
async fn what_one_project_fetched_stays_closed_to_another() {
    let mut lab = Lab::new();
    let (repo, host) = (lab.repo("private"), Host::start(&lab).await);
    let (commit, url) = (repo.commit(&[("a", "private")]), format!("{}/git/private", host.url));
    host.demand("me:it's $a \\canary");
    lab.secret(&[("url", &url), ("project", "default"), ("username", "me"), ("password", "it's $a \\canary")]);
    lab.secret(&[("url", &url), ("project", "wrong"), ("username", "me"), ("password", "canary")]);
    assert_eq!(lab.read(&at(&url, "main"), "a").await, "private");
    for revision in ["main", &commit, &commit[..8]] {
        for (project, wanted) in [("none", "asks for credentials"), ("wrong", "refused the password")] {
            let message = lab.resolve_in(project, &at(&url, revision)).await.unwrap_err().to_string();
            assert!(message.contains(wanted) && !message.contains("canary"), "{message}");
        }
    }
    let our_copy = format!("file://{}", mirror(&lab).display());
    assert_says(lab.read(&at(&our_copy, &commit), "a").await, "in the data directory");

    host.state.lock().is_down = true;
    assert!(lab.resolve_in("default", &at(&url, "main")).await.unwrap_err().is_transient());
    assert_eq!(lab.read(&at(&url, &commit), "a").await, "private");
    host.state.lock().is_down = false;
    host.demand("me:rotated");
    for revision in ["main", &commit] {
        assert_says(lab.read(&at(&url, revision), "a").await, "authentication failed");
    }
}

#[tokio::test]
async fn each_way_to_log_in_reaches_the_server() {
    let mut lab = Lab::new();
    let host = Host::start(&lab).await;
    let [in_url, forced, bearer] = ["url", "forced", "bearer"].map(|name| {
        lab.repo(name).commit(&[("a", name)]);
        format!("{}/git/{name}", host.url)
    });
    lab.secret(&[("url", &forced), ("username", "me"), ("password", "p@ss"), ("forceHttpBasicAuth", "true")]);
    lab.secret(&[("url", &bearer), ("bearerToken", "token")]);
    host.demand("me:p@ss");
    assert_eq!(lab.read(&at(&forced, "main"), "a").await, "forced");
    assert!(host.state.lock().log.iter().all(|(status, ..)| *status == 200));
    assert_eq!(lab.read(&at(&in_url.replace("//", "//me:p%40ss@"), "main"), "a").await, "url");
    let refusal = lab.read(&at(&in_url.replace("//", "//me:canary@"), "main"), "a").await;
    assert!(refusal.contains("authentication failed") && !refusal.contains("canary"), "{refusal}");
    host.state.lock().guard = Some(("Bearer token".to_owned(), "Bearer".to_owned()));
    assert_eq!(lab.read(&at(&bearer, "main"), "a").await, "bearer");
}

#[tokio::test]
async fn a_server_that_hangs_holds_up_no_other_and_times_out() {
    let mut lab = Lab::new();
    let (repo, silent) = (lab.repo("shop"), tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap());
    repo.commit(&[("a", "1")]);
    let stuck: Vec<_> = (0..20).map(|n| at(&format!("http://{}/{n}", silent.local_addr().unwrap()), "main")).collect();
    let healthy = at(&repo.url(), "main");
    tokio::select! {
        biased;
        _ = join_all(stuck.iter().map(|source| lab.snapshot(source))) => panic!("the silent server answered"),
        text = lab.read(&healthy, "a") => assert_eq!(text, "1"),
    }
    lab.param("reposerver.git.request.timeout", "50ms");
    assert_says(lab.read(&stuck[0], "a").await, "timed out");
}

#[tokio::test]
async fn a_lost_or_damaged_copy_is_fetched_again() {
    fn overwrite(path: &Path) {
        let length = fs::metadata(path).unwrap().len() as usize;
        fs::remove_file(path).unwrap();
        fs::write(path, vec![b'x'; length]).unwrap();
    }
    fn cut_short(path: &Path) {
        fs::set_permissions(path, std::os::unix::fs::PermissionsExt::from_mode(0o600)).unwrap();
        fs::write(path, "").unwrap();
    }
    let harms: [fn(&Lab); 9] = [
        |lab| cut_short(&packs(lab)[0]),
        |lab| cut_short(&packs(lab)[0].with_extension("idx")),
        |lab| {
            let place = mirror(lab);
            fs::remove_dir_all(&place).unwrap();
            fs::write(place, "").unwrap();
        },
        |lab| fs::remove_dir_all(lab.home.path().join("data")).unwrap(),
        |lab| fs::remove_dir_all(mirror(lab).join("objects")).unwrap(),
        |lab| overwrite(&packs(lab)[0]),
        |lab| overwrite(&packs(lab)[0].with_extension("idx")),
        |lab| overwrite(&mirror(lab).join("HEAD")),
        |lab| {
            let slot = fs::read_dir(mirror(lab).join("refs/seen")).unwrap().next().unwrap().unwrap().path();
            fs::write(slot.with_extension("lock"), "").unwrap();
        },
    ];
    for (number, harm) in harms.iter().enumerate() {
        for (restart, new_commit) in [(false, true), (true, true), (true, false)] {
            let mut lab = Lab::new();
            let repo = lab.repo("shop");
            let source = at(&repo.url(), "main");
            repo.commit(&[("old/a", "1")]);
            lab.snapshot(&source).await.unwrap();
            harm(&lab);
            // Packs that were found intact are trusted for a moment.
            tokio::time::sleep(Duration::from_millis(50)).await;
            if restart {
                lab.sources = Sources::new(&lab.home.path().join("data"));
            }
            if new_commit {
                repo.commit(&[("b", "2")]);
            }
            assert_eq!(lab.read(&source, "old/a").await, "1", "harm {number}, {restart}, {new_commit}");
        }
    }
}

#[tokio::test]
async fn a_long_run_of_commits_and_force_pushes_leaves_few_packs_and_old_snapshots_readable() {
    for depth in ["0", "1"] {
        let mut lab = Lab::new();
        let repo = lab.repo("shop");
        let (source, first) = (at(&repo.url(), "main"), repo.commit(&[("a", "first")]));
        lab.secret(&[("url", &repo.url()), ("depth", depth)]);
        let mut snapshots = Vec::new();
        for turn in 0..30 {
            if turn % 7 == 6 {
                repo.git(&["reset", "-q", "--hard", "HEAD~2"]);
            }
            repo.commit(&[("a", &turn.to_string())]);
            snapshots.push(lab.snapshot(&source).await.unwrap());
        }
        assert!(packs(&lab).len() < 15);
        assert_eq!(mirror(&lab).join("shallow").exists(), depth == "1");
        for (turn, snapshot) in snapshots.iter().enumerate() {
            assert_eq!(snapshot.read("a").unwrap(), turn.to_string().as_bytes());
        }
        assert_eq!(lab.read(&at(&repo.url(), &first), "a").await, "first");
    }
}

/// Text that does not compress.
fn noise(bytes: usize) -> String {
    std::iter::repeat_with(fastrand::alphanumeric).take(bytes).collect()
}

#[tokio::test]
async fn history_that_was_rewritten_is_collected_unless_a_snapshot_still_reads_it() {
    for depth in ["0", "1"] {
        let mut lab = Lab::new();
        let repo = lab.repo("shop");
        let (source, root) = (at(&repo.url(), "main"), repo.commit(&[("a", "root")]));
        lab.secret(&[("url", &repo.url()), ("depth", depth)]);
        let mut versions = Vec::new();
        for _ in 0..6 {
            repo.git(&["reset", "-q", "--hard", &root]);
            let text = noise(100_000);
            versions.push((repo.commit(&[("a", &text)]), text, lab.snapshot(&source).await.unwrap()));
        }
        let ((dropped, dropped_text, _), (_, text, held)) = (versions.remove(0), versions.remove(0));
        versions.clear();
        fs::write(mirror(&lab).join("objects/pack/tmp_pack_left"), noise(500_000)).unwrap();
        lab.sources.forget_idle(Duration::ZERO).await;
        let size: u64 = crate::disk::files(&mirror(&lab)).iter().map(|file| file.metadata().unwrap().len()).sum();
        assert!((50_000..150_000).contains(&size), "{size}");
        assert!(held.read("a").unwrap() == text.as_bytes());
        assert!(lab.read(&at(&repo.url(), &dropped), "a").await == dropped_text);
        assert!(!held.is_damaged());
    }
}

#[tokio::test]
async fn after_a_restart_a_copy_is_collected_only_if_it_has_doubled() {
    for (growth, is_collected) in [(1_000, false), (300_000, true)] {
        let mut lab = Lab::new();
        let repo = lab.repo("shop");
        let (source, lifetime) = (at(&repo.url(), "main"), Duration::from_secs(3600));
        repo.commit(&[("a", &noise(200_000))]);
        lab.snapshot(&source).await.unwrap();
        lab.sources.forget_idle(lifetime).await;
        lab.sources = Sources::new(&lab.home.path().join("data"));
        repo.commit(&[("b", &noise(growth))]);
        lab.snapshot(&source).await.unwrap();
        lab.sources.forget_idle(lifetime).await;
        assert_eq!(packs(&lab).len(), if is_collected { 1 } else { 2 }, "{growth}");
    }
}

#[tokio::test]
async fn lfs_files_that_no_snapshot_points_to_are_collected() {
    let (lab, [wanted, old]) = (Lab::new(), ["a", "b"].map(|digit| digit.repeat(64)));
    let repo = lab.repo("shop");
    repo.commit(&[(
        "big/file",
        &format!("version https://git-lfs.github.com/spec/v1\noid sha256:{wanted}\nsize 99999\n"),
    )]);
    let _held = lab.snapshot(&at(&repo.url(), "main")).await.unwrap();
    let places = [wanted, old].map(|hash| format!("lfs/objects/{0}/{0}/{hash}", &hash[..2]));
    places.iter().for_each(|place| write(&mirror(&lab), &[(place, &noise(99_999))]));
    lab.sources.forget_idle(Duration::ZERO).await;
    assert_eq!(places.map(|place| mirror(&lab).join(place).exists()), [true, false]);
}

#[tokio::test]
async fn a_copy_goes_once_nothing_has_used_it_for_its_lifetime() {
    let mut lab = Lab::new();
    let (repo, place) = (lab.repo("shop"), lab.home.path().join("data/sources-v1/git"));
    let (source, copies) = (at(&repo.url(), "main"), || fs::read_dir(&place).unwrap().count());
    repo.commit(&[("a", "1")]);
    for restart in [false, true] {
        assert_eq!(lab.read(&source, "a").await, "1");
        if restart {
            lab.sources = Sources::new(&lab.home.path().join("data"));
        }
        lab.sources.forget_idle(Duration::from_secs(3600)).await;
        assert_eq!(copies(), 1);
        lab.sources.forget_idle(Duration::ZERO).await;
        assert_eq!((copies(), lab.sources.request_counts()), (0, Vec::new()));
    }
}

#[tokio::test]
async fn submodules_are_read_at_their_recorded_commits_with_their_parents_login_on_its_server_only() {
    let mut lab = Lab::new();
    let (host, other) = (Host::start(&lab).await, Host::start(&lab).await);
    let [shop, lib, base] = ["shop", "lib", "base"].map(|name| lab.repo(name));
    let include = |repo: &Repo, path: &str, url: &str, commit: &str| {
        write(&repo.0, &[(".gitmodules", &format!("[submodule \"s\"]\n\tpath = {path}\n\turl = {url}\n"))]);
        fs::create_dir_all(repo.0.join(path)).unwrap();
        repo.git(&["update-index", "--add", "--cacheinfo", &format!("160000,{commit},{path}")]);
        repo.commit(&[])
    };
    let [pinned, _] = ["pinned", "newer"].map(|text| base.commit(&[("a", text)]));
    let middle = include(&lib, "base", &format!("{}/git/base", other.url), &pinned);
    include(&shop, "app/lib", "../lib", &middle);
    let source = at(&format!("{}/git/shop", host.url), "main");
    host.demand("me:pw");
    lab.secret(&[("url", &source.repo_url), ("username", "me"), ("password", "pw")]);

    other.demand("me:pw");
    assert_says(lab.read(&source, "app/lib/base/a").await, "submodule app/lib: submodule base: authentication failed");
    other.state.lock().guard = None;
    assert_eq!(lab.read(&source, "app/lib/base/a").await, "pinned");

    let with = lab.snapshot(&source).await.unwrap();
    lab.param("reposerver.enable.git.submodule", "false");
    let without = lab.snapshot(&source).await.unwrap();
    assert!(without.list("app/lib").unwrap().is_empty() && without.entry("app") != with.entry("app"));

    lab.param("reposerver.enable.git.submodule", "true");
    include(&shop, "app/lib", &lib.url(), &middle);
    assert_says(lab.read(&source, "app/lib/base/a").await, "names a local one");
}

#[tokio::test]
async fn one_escaping_symlink_fails_the_commit_unless_allowed_and_is_never_followed() {
    let mut lab = Lab::new();
    let repo = lab.repo("shop");
    let source = at(&repo.url(), "main");
    repo.commit(&[("app/a", "1"), ("far/away", "->../../outside")]);
    assert_says(lab.read(&source, "app/a").await, "far/away: out-of-bounds symlink");
    lab.param("reposerver.allow.oob.symlinks", "true");
    assert_eq!(lab.read(&source, "app/a").await, "1");
    assert_says(lab.read(&source, "far/away").await, "outside the repository");
}

#[tokio::test]
async fn a_small_repository_that_stands_for_a_billion_files_is_refused() {
    let lab = Lab::new();
    let repo = lab.repo("bomb");
    repo.commit(&[("a", "1")]);
    let script = "tree=$(git rev-parse HEAD^{tree}); for level in 1 2 3 4 5 6 7 8 9; do \
        tree=$(for name in 0 1 2 3 4 5 6 7 8 9; do printf '040000 tree %s\\t%s\\n' $tree $name; done | git mktree); \
        done; echo $tree";
    let tree = run(Command::new("sh").args(["-c", script]).current_dir(&repo.0));
    let commit = repo.git(&["commit-tree", "-m", "bomb", &tree]);
    repo.git(&["branch", "bomb", &commit]);
    assert_says(lab.read(&at(&repo.url(), "bomb"), "a").await, "exceeds the size limit of 2000000 files");
}

#[tokio::test]
async fn a_repository_with_sha_256_ids_is_named_as_unsupported() {
    let lab = Lab::new();
    let repo = lab.repo("shop");
    std::fs::remove_dir_all(repo.0.join(".git")).unwrap();
    repo.git(&["init", "-q", "-b", "main", "--object-format=sha256"]);
    repo.git(&["commit", "-qm.", "--allow-empty"]);
    let source = at(&format!("file://{}", repo.0.display()), "main");
    assert_says(lab.resolve_in("default", &source).await.unwrap_err(), "SHA-256 object ids are not supported");
}

#[tokio::test]
async fn a_token_does_not_follow_a_redirect_to_another_server() {
    let mut lab = Lab::new();
    let (host, other) = (Host::start(&lab).await, Host::start(&lab).await);
    let commit = lab.repo("shop").commit(&[("a", "moved")]);
    host.state.lock().moved_to = Some(other.url.clone());
    let url = format!("{}/git/shop", host.url);
    lab.secret(&[("url", &url), ("bearerToken", "canary"), ("project", "default")]);
    for revision in ["main", &commit] {
        assert_says(lab.read(&at(&url, revision), "a").await, "which would be sent the credentials");
    }
    assert!(other.state.lock().log.iter().all(|(.., login)| login.is_empty()));
    assert_eq!(lab.resolve_in("anonymous", &at(&url, "main")).await.unwrap().revision(), commit);
}

#[tokio::test]
async fn a_login_that_the_server_repeats_is_masked() {
    for force in ["false", "true"] {
        let mut lab = Lab::new();
        let host = Host::start(&lab).await;
        let url = format!("{}/git/shop", host.url);
        host.demand("ci:hunter2");
        host.state.lock().quotes_login = true;
        lab.secret(&[("url", &url), ("username", "ci"), ("password", "hunter2"), ("forceHttpBasicAuth", force)]);
        assert_says(lab.read(&at(&url, "main"), "a").await, "no entry for Basic ++++++++ ");
    }
}
