use std::time::Duration;

use jiff::Timestamp;
use trueup_model::{HealthStatus, names::RESOURCES_FINALIZER};

use super::{
    cluster::{Cluster, object},
    driver::{Driver, START},
};
use crate::*;

struct App {
    cluster: Cluster,
    deletion: Deletion,
    finalizers: Vec<String>,
    approved: Option<Timestamp>,
    render_error: Option<&'static str>,
    now: Timestamp,
    /// What it last waited for, and until when.
    waits: (String, Option<Timestamp>),
}

impl App {
    fn new(cluster: Cluster) -> Self {
        let own = vec![RESOURCES_FINALIZER.to_owned(), "example.invalid/audit".to_owned()];
        let finalizers = hook_finalizers(&own, cluster.targets.iter().map(Traits::of)).unwrap_or(own);
        let (deletion, approved, render_error, waits) = Default::default();
        Self { cluster, deletion, finalizers, approved, render_error, now: START + Duration::from_secs(60), waits }
    }

    fn drive(&mut self) -> String {
        let mut batches = Vec::new();
        for _ in 0..100 {
            let cluster = &self.cluster;
            let step = self.deletion.step(&DeletionView {
                items: &cluster.items(),
                lookup: &|key| cluster.lookup(key),
                finalizers: &self.finalizers,
                options: &SyncOptions::default(),
                app_uid: &cluster
                    .live
                    .iter()
                    .find(|(key, _)| key.name == "itself")
                    .map_or(0, |(_, it)| it.uid)
                    .to_string(),
                render_error: self.render_error,
                deleted_at: START + Duration::from_secs(60),
                deletion_approved: self.approved,
                now: self.now,
            });
            match step {
                DeletionStep::Act(actions) => {
                    let outcomes: Vec<_> = actions.into_iter().map(|a| (a.clone(), self.cluster.perform(&a))).collect();
                    self.deletion.record(outcomes, self.now);
                    batches.push(std::mem::take(&mut self.cluster.log).join(" + "));
                }
                DeletionStep::RemoveFinalizers(done) => self.finalizers.retain(|finalizer| !done.contains(finalizer)),
                DeletionStep::Wait { .. } if self.cluster.tick() => {}
                DeletionStep::Wait { message, until } => {
                    self.waits = (message, until);
                    return batches.join(", ");
                }
                DeletionStep::Done => {
                    assert_eq!(self.finalizers, ["example.invalid/audit"]);
                    assert!(!self.cluster.holds_any_hook());
                    batches.push("done".to_owned());
                    return batches.join(", ");
                }
            }
        }
        panic!("the deletion does not come to rest: {batches:?}")
    }
}

#[test]
fn what_goes_and_in_which_order() {
    let kept =
        ["CRD/Gadget", "Job/a sync-options=Delete=false", "Job/b helm.sh/resource-policy=keep", "Application/itself"];
    #[rustfmt::skip]
    let cases: [(&[&str], &[&str], _); 7] = [
        (&[], &["Job/a sync-wave=-1", "Job/b", "Job/c sync-options=Prune=false", "Job/d sync-wave=2"], "delete d, delete b + delete c, delete a, done"),
        (&[], &["Job/a", "Job/stuck sync-wave=1"], "delete stuck"),
        (&[], &kept, "done"),
        (&["Job/pre hook=PreDelete", "Job/post hook=PostDelete hook-delete-policy=HookSucceeded"], &["ConfigMap/a"],
            "run pre, release pre, delete pre + delete a, run post, release post, delete post, done"),
        (&["Job/post helm.sh/hook=post-delete"], &[], "run post, release post, done"),
        (&["Job/hang hook=PreDelete"], &["ConfigMap/a"], "run hang"),
        (&["Job/x- hook=PostDelete"], &[], "run x-hook-postdelete-1800000060, release x-hook-postdelete-1800000060, done"),
    ];
    for (targets, live, actions) in cases {
        assert_eq!(App::new(Cluster::new(targets, live)).drive(), actions);
    }
}

#[test]
fn what_is_forbidden_or_another_apps_stays() {
    let mut app = App::new(Cluster::new(&["Job/b"], &["Job/a", "Job/b"]));
    (app.cluster.forbidden, app.cluster.shared) = (vec!["a"], vec!["b"]);
    assert_eq!(app.drive(), "done");
}

#[test]
fn a_confirmed_deletion_needs_an_approval_from_after_the_request() {
    let mut app = App::new(Cluster::new(&[], &["Job/a sync-wave=1", "Job/b sync-options=Delete=confirm"]));
    app.approved = Some(START);
    assert_eq!((app.drive().as_str(), app.waits.0.as_str()), ("", "waiting for deletion confirmation of /Job/b"));
    app.approved = Some(app.now);
    assert_eq!(app.drive(), "delete a, delete b, done");
}

#[test]
fn a_failed_hook_is_reported_and_tried_again_ever_later() {
    let mut app = App::new(Cluster::new(&["Job/fail hook=PreDelete"], &["ConfigMap/a"]));
    assert_eq!(app.drive(), "run fail");
    for seconds in [5, 10, 20] {
        assert_eq!(app.deletion.error(), Some("the PreDelete hook Job shop/fail failed: it is Degraded"));
        assert_eq!(app.waits.1, Some(app.now + Duration::from_secs(seconds)));
        app.now += Duration::from_secs(seconds);
        assert_eq!(app.drive(), "delete fail, release fail, run fail");
    }
    app.cluster.find("fail").health = Some(HealthStatus::Healthy);
    app.now = app.waits.1.unwrap();
    assert_eq!((app.drive().as_str(), app.deletion.error()), ("release fail, delete fail + delete a, done", None));
}

#[test]
fn a_failed_hook_that_expires_at_once_backs_off_too() {
    let mut app = App::new(Cluster::new(&["Job/hang hook=PreDelete"], &[]));
    app.drive();
    let hook = app.cluster.find("hang");
    (hook.health, hook.deleting) = (Some(HealthStatus::Degraded), true);
    assert_eq!(app.drive(), "");
    app.now = app.waits.1.unwrap();
    assert_eq!(app.drive(), "release hang, run hang");
}

#[test]
fn a_refused_deletion_is_reported_and_tried_again() {
    let mut app = App::new(Cluster::new(&[], &["Job/a"]));
    app.cluster.undeletable = vec!["a"];
    assert_eq!(
        (app.drive().as_str(), app.deletion.error()),
        ("delete a", Some("failed to delete Job shop/a: forbidden"))
    );
    app.cluster.undeletable.clear();
    app.now = app.waits.1.unwrap();
    assert_eq!(app.drive(), "delete a, done");
}

#[test]
fn a_running_hook_survives_a_restart_but_a_sync_hooks_run_does_not_count() {
    let mut sync = Driver::new(&["Job/hang hook=PreSync,PreDelete"], &[]);
    sync.drive();
    let mut app = App::new(sync.cluster);
    assert_eq!(app.drive(), "delete hang, release hang, run hang");
    app.deletion = Deletion::default();
    assert_eq!(app.drive(), "");
}

#[test]
fn only_hooks_need_a_render() {
    let mut app = App::new(Cluster::new(&["Job/post hook=PostDelete"], &["ConfigMap/a"]));
    app.render_error = Some("Git is down");
    assert_eq!(app.drive(), "delete a");
    assert_eq!(app.deletion.error(), Some("cannot render the PostDelete hooks: Git is down"));
}

#[test]
fn an_app_carries_the_finalizers_of_the_hooks_that_it_has() {
    let traits = [Traits::of(&object("Job/a hook=PreDelete"))];
    let own = ["example.invalid/audit".to_owned()];
    let with = hook_finalizers(&own, traits).unwrap();
    assert_eq!(
        with[1..],
        ["pre-delete-finalizer.argocd.argoproj.io", "pre-delete-finalizer.argocd.argoproj.io/cleanup"]
    );
    assert_eq!(hook_finalizers(&with, traits), None);
    assert_eq!(hook_finalizers(&with, []).unwrap(), own);
    assert_eq!(with.iter().map(|finalizer| is_our_finalizer(finalizer)).collect::<Vec<_>>(), [false, true, true]);
}
