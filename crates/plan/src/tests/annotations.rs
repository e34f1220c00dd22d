use trueup_model::HookType::{self, *};
use trueup_object::ObjectExt;

use super::cluster::object;
use crate::*;

fn traits(annotations: &str) -> Traits {
    Traits::of(&object(&format!("ConfigMap/a {annotations}")))
}

fn options(options: &[&str]) -> SyncOptions {
    SyncOptions::parse(&options.iter().map(ToString::to_string).collect::<Vec<_>>())
}

#[test]
fn traits_are_small() {
    assert!(size_of::<Traits>() <= 40, "{}", size_of::<Traits>());
}

#[test]
fn hook_types_come_from_our_annotation_or_else_from_helms() {
    let cases: [(_, _, &[HookType]); 11] = [
        ("", Role::Resource, &[]),
        ("hook=PreSync,PostSync", Role::Hook, &[PreSync, PostSync]),
        ("hook=Skip", Role::Skipped, &[]),
        ("hook=Skip,SyncFail", Role::Hook, &[SyncFail]),
        ("hook=presync", Role::Skipped, &[]),
        ("hook=Skip helm.sh/hook=pre-install", Role::Skipped, &[]),
        ("helm.sh/hook=pre-install,pre-upgrade,post-delete", Role::Hook, &[PreSync, PostDelete]),
        ("hook=Sync helm.sh/hook=post-install,pre-delete", Role::Hook, &[Sync, PreDelete]),
        ("hook=nonsense helm.sh/hook=post-upgrade", Role::Hook, &[PostSync]),
        ("helm.sh/hook=test", Role::Skipped, &[]),
        ("helm.sh/hook=crd-install", Role::Resource, &[]),
    ];
    for (annotations, role, hooks) in cases {
        let traits = traits(annotations);
        let all = [PreSync, Sync, PostSync, SyncFail, PreDelete, PostDelete];
        let found: Vec<_> = all.into_iter().filter(|hook| traits.runs_at(*hook)).collect();
        assert_eq!((traits.role(), &found[..]), (role, hooks), "{annotations}");
    }
}

#[test]
fn the_wave_falls_back_on_helms_weight() {
    for (annotations, wave) in [
        ("sync-wave=-5 helm.sh/hook-weight=3", -5),
        ("sync-wave=first helm.sh/hook-weight=3", 3),
        ("sync-wave=1.5", 0),
        ("sync-wave=99999999999", i32::MAX),
    ] {
        assert_eq!(traits(annotations).wave(), wave, "{annotations}");
    }
}

#[test]
fn the_way_to_write_combines_the_app_the_target_and_the_live_object() {
    use ApplyMode::*;
    let cases: [(&[&str], _, _, _); 7] = [
        (&[], "ConfigMap/a", "", (ClientSide, false)),
        (&["ServerSideApply=true"], "ConfigMap/a", "", (ServerSide, false)),
        (&["ServerSideApply=true"], "ConfigMap/a sync-options=ServerSideApply=false", "", (ClientSide, false)),
        (&["ServerSideApply=true"], "ConfigMap/a sync-options=Replace=true", "", (Replace, false)),
        (&[], "ConfigMap/a", "sync-options=Force=true,Replace=true", (Replace, true)),
        (&["Replace=true"], "Namespace/a sync-options=Force=true", "", (Replace, false)),
        (&[], "CRD/a sync-options=Force=true", "", (ClientSide, false)),
    ];
    for (app, target, live, expected) in cases {
        let body = object(target);
        let write = Traits::of(&body).write(&body.key(), Some(&traits(live)), &options(app), false);
        assert_eq!((write.mode, write.force), expected, "{app:?} {target} {live}");
    }
}

#[test]
fn an_objects_prune_option_wins_over_the_apps() {
    assert!(traits("").never_pruned(&options(&["Prune=false"])));
    assert!(!traits("sync-options=Prune=true").never_pruned(&options(&["Prune=false"])));
    assert!(traits("helm.sh/resource-policy=keep").never_pruned(&options(&[])));
    assert!(traits("").requires_confirmation(&options(&["Delete=confirm"])));
}

#[test]
fn what_has_no_effect_is_reported() {
    let unknown = ["Force=true", "Replace=yes", "CreateNamespace", "PrunePropagationPolicy=later"];
    assert_eq!(options(&[&["Validate=false", "PruneLast=false"][..], &unknown].concat()).unknown, unknown);

    let body = object("Job/a hook=Presync sync-wave=x hook-delete-policy=Always sync-options=Prune=false,prune=false");
    let messages = unreadable_annotations(&body);
    assert_eq!(messages.len(), 4, "{messages:?}");
    assert_eq!(messages[0], r#"Job shop/a: "Presync" in the annotation argocd.argoproj.io/hook is not understood"#);
}
