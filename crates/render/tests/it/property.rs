//! Whatever file changes, the cache gives what a renderer without one gives.

use serde_json::json;

use crate::bench::{App, Bench, Repository, chart, config_map, shown};

/// `#` stands for a number that changes. Files that start with `?` are absent at first.
fn files() -> Vec<(&'static str, String)> {
    let map = |name: &str| config_map(name, "{v: v#}");
    let component = "apiVersion: kustomize.config.k8s.io/v1alpha1\nkind: Component\n";
    let overlay = "
resources: [../current]
components: [../parts/audit]
patches: [{path: patch.yaml}]
transformers: [note.yaml]
replacements: [{path: copy.yaml}]
nameSuffix: -s#";
    let generators = "configMapGenerator: [{name: g#, files: [k=conf/text], envs: [conf/env]}]";
    let patcher = "{apiVersion: builtin, kind: PatchTransformer, metadata: {name: n#}, path: note-patch.yaml}";
    let copy = "{source: {name: a, fieldPath: data.v}, targets: [{select: {name: b}, fieldPaths: [data.c#], options: {create: true}}]}";
    vec![
        ("overlay/kustomization.yaml", overlay.to_owned()),
        ("overlay/patch.yaml", config_map("a", "{p: p#}")),
        ("overlay/note.yaml", patcher.to_owned()),
        ("overlay/note-patch.yaml", config_map("b", "{t: t#}")),
        ("overlay/copy.yaml", copy.to_owned()),
        ("?overlay/.argocd-source.yaml", "kustomize: {commonAnnotations: {o: o#}}".to_owned()),
        ("current", "-> bases/@".to_owned()),
        ("bases/0/kustomization.yaml", format!("resources: [a.yaml, b.yaml]\n{generators}")),
        ("bases/0/a.yaml", map("a")),
        ("bases/0/b.yaml", map("b")),
        ("bases/0/conf/text", "#".to_owned()),
        ("bases/0/conf/env", "E=e#".to_owned()),
        ("bases/1/kustomization.yaml", "resources: [../0]\ncommonAnnotations: {b: b#}".to_owned()),
        ("parts/audit/kustomization.yaml", format!("{component}resources: [audit.yaml]\ncommonAnnotations: {{c: c#}}")),
        ("parts/audit/audit.yaml", map("audit")),
        ("?parts/extra/kustomization.yaml", format!("{component}commonAnnotations: {{x: x#}}")),
        (
            "chart/Chart.yaml",
            chart("shop", "dependencies: [{name: lib, version: '*', repository: file://../lib}]\ndescription: d#"),
        ),
        ("chart/values.yaml", "chart: v#".to_owned()),
        ("chart/templates/a.yaml", shown("shop#")),
        ("chart/templates/linked.yaml", "-> ../../common/@.yaml".to_owned()),
        ("?chart/.argocd-source-shop.yaml", "helm: {parameters: [{name: p, value: p#}]}".to_owned()),
        ("common/0.yaml", map("zero")),
        ("common/1.yaml", map("one")),
        ("lib/Chart.yaml", chart("lib", "description: d#")),
        ("lib/values.yaml", "lib: v#".to_owned()),
        ("lib/templates/a.yaml", shown("lib#")),
        ("values/eu.yaml", "eu: v#".to_owned()),
        ("?values/optional.yaml", "optional: v#".to_owned()),
        ("?values/more/a.yaml", "more: v#".to_owned()),
        ("plain/a.yaml", map("a")),
        ("plain/linked.yaml", "-> ../common/@.yaml".to_owned()),
        ("?plain/kustomization.yaml", "{resources: [a.yaml], namePrefix: k#-}".to_owned()),
        ("README.md", "#".to_owned()),
    ]
}

fn version(template: &str, number: usize) -> String {
    template.replace('#', &number.to_string()).replace('@', &(number % 2).to_string())
}

#[tokio::test]
async fn after_a_change_to_any_file_the_cached_render_equals_a_fresh_one() {
    let seed = std::env::var("RENDER_SEED").map_or(1, |seed| seed.parse().unwrap());
    let (mut dice, files) = (fastrand::Rng::with_seed(seed), files());
    let first: Vec<_> =
        files.iter().filter(|(path, _)| !path.starts_with('?')).map(|(path, it)| (*path, version(it, 0))).collect();
    let repository = Repository::new(&first.iter().map(|(path, text)| (*path, text.as_str())).collect::<Vec<_>>());
    let value_files = ["$v/values/eu.yaml", "$v/values/optional.yaml", "$v/values/more/*.yaml"];
    let helm = json!({"helm": {"valueFiles": value_files, "ignoreMissingValueFiles": true}});
    let app = |path, fields| repository.app(path, fields);
    let apps = [
        app("overlay", json!({"kustomize": {"components": ["../parts/extra"], "ignoreMissingComponents": true}})),
        App::new(vec![repository.source("chart", helm), repository.source("", json!({"ref": "v"}))]),
        app("plain", json!({})),
    ];
    let (cached, fresh) = (Bench::new(), Bench::new());
    let compare = async |change: &str| {
        let mut errors = Vec::new();
        for app in &apps {
            let hard = App { hard: true, ..app.clone() };
            let (found, expected) = tokio::join!(cached.render(app), fresh.render(&hard));
            errors.extend(expected.clone().err());
            let outputs = |rendered: trueup_render::Rendered| {
                (rendered.sources[0].source_type, rendered.sources[0].output.clone())
            };
            assert_eq!(found.map(outputs), expected.map(outputs), "seed {seed}, after {change}");
        }
        errors
    };
    assert_eq!(compare("nothing").await, []);
    let mut order: Vec<_> = files.iter().collect();
    dice.shuffle(&mut order);
    for (path, template) in order {
        let path = path.trim_start_matches('?');
        if dice.u8(..5) == 0 {
            repository.commit(&[(path, "-")]);
            compare(&format!("deleting {path}")).await;
        }
        repository.commit(&[(path, &version(template, 1 + 2 * dice.usize(..4)))]);
        assert_eq!(compare(path).await, [], "{path}");
    }
    assert!(cached.misses() * 2 < fresh.misses(), "the cache was hardly used");
}
