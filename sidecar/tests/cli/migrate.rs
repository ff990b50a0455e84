//! `digestpin migrate`.

use std::collections::BTreeMap;

use digestpin_testkit::{documents, project_path};
use serde_json::{Value, json};

use crate::{Desk, Ran};

fn migrate(input: &str) -> Ran {
    Desk::new().run(&["migrate"], input)
}

fn sample(name: &str) -> String {
    std::fs::read_to_string(project_path(&format!("testdata/migrate/{name}.yaml"))).unwrap()
}

/// An Application, from `key: value` lines without their prefix and a merge patch.
fn application(annotations: &str, patch: Value) -> Value {
    let pairs = annotations
        .lines()
        .filter_map(|line| line.trim().split_once(": "));
    let annotations: Value = pairs
        .map(|(key, value)| (format!("argocd-image-updater.argoproj.io/{key}"), value))
        .collect();
    let mut application = json!({
        "apiVersion": "argoproj.io/v1alpha1",
        "kind": "Application",
        "metadata": {"name": "shop", "namespace": "argocd", "annotations": annotations},
        "spec": {"source": {"repoURL": "https://git.example.com/a.git", "path": "shop"}},
    });
    json_patch::merge(&mut application, &patch);
    application
}

fn helm() -> Value {
    json!({"spec": {"source": {"helm": {}}}})
}

/// An ApplicationSet with Go templates, and a merge patch for its `spec`.
fn set(application: Value, patch: Value) -> Value {
    let template = json!({"metadata": application["metadata"], "spec": application["spec"]});
    let mut spec =
        json!({"goTemplate": true, "generators": [{"clusters": {}}], "template": template});
    json_patch::merge(&mut spec, &patch);
    json!({"apiVersion": "argoproj.io/v1alpha1", "kind": "ApplicationSet", "metadata": {"name": "all"}, "spec": spec})
}

fn updater(spec: Value) -> Value {
    let metadata = json!({"name": "updates", "namespace": "argocd"});
    json!({"apiVersion": "argocd-image-updater.argoproj.io/v1alpha1", "kind": "ImageUpdater", "metadata": metadata, "spec": spec})
}

struct Migrated {
    code: Option<i32>,
    objects: Vec<Value>,
    report: String,
}

fn migrated(objects: &[Value]) -> Migrated {
    let ran = migrate(&String::from_iter(
        objects.iter().map(|it| format!("---\n{it}\n")),
    ));
    Migrated {
        code: ran.code,
        objects: documents(&ran.stdout),
        report: ran.stderr,
    }
}

fn parameters(source: &Value) -> BTreeMap<&str, &str> {
    let listed = source["plugin"]["parameters"]
        .as_array()
        .into_iter()
        .flatten();
    listed
        .map(|it| (it["name"].as_str().unwrap(), it["string"].as_str().unwrap()))
        .collect()
}

impl Migrated {
    /// The first object's rules, without `IMAGE_`.
    #[track_caller]
    fn rules(&self) -> String {
        assert_eq!(self.code, Some(0), "{}", self.report);
        let spec = &self.objects[0]["spec"];
        let parameters = parameters(&spec.pointer("/template/spec").unwrap_or(spec)["source"]);
        assert_eq!(parameters["OTHER_IMAGES"], "ignore");
        let rule =
            |(name, value): (&&str, _)| Some(format!("{}={value}", name.strip_prefix("IMAGE_")?));
        Vec::from_iter(parameters.iter().filter_map(rule)).join(" ")
    }

    #[track_caller]
    fn reports(&self, parts: &[&str]) {
        for part in parts {
            assert!(self.report.contains(part), "{part} in {}", self.report);
        }
    }
}

#[test]
fn the_samples_keep_their_comments_and_layout() {
    for name in [
        "latest",
        "directories",
        "kustomize",
        "no-pods",
        "stages",
        "templates",
        "two-sources",
    ] {
        let ran = migrate(&sample(name));
        insta::assert_snapshot!(name, format!("{}\n=== report\n{}", ran.stdout, ran.stderr));
        let again = migrate(&ran.stdout);
        assert_eq!(again.ok(), ran.ok(), "{name}");
    }
}

#[test]
fn other_objects_and_line_ends_come_out_untouched() {
    let others = "# first\nkind:   ConfigMap\ndata: {a: 010}\n--- # odd\napiVersion: argoproj.io/v1alpha1\nkind: Application\nspec: {source: {helm: {}}}\n---\n";
    let input = format!("{others}{}", sample("stages"));
    let output = migrate(&input).ok();
    assert!(output.starts_with(others), "{output}");
    assert_eq!(
        migrate(&input.replace('\n', "\r\n")).ok(),
        output.replace('\n', "\r\n")
    );
}

#[test]
fn files_lists_and_json_give_the_same_objects() {
    let input = documents(&sample("stages"));
    let expected = migrated(&input).objects;
    assert_eq!(
        parameters(&expected[1]["spec"]["source"])["IMAGE_SHOP_STRATEGY"],
        "semver"
    );
    let list = json!({"apiVersion": "v1", "kind": "List", "items": input});
    let output: Value = serde_json::from_str(&migrate(&list.to_string()).ok()).unwrap();
    assert_eq!(output["items"], json!(expected));

    let desk = Desk::new();
    desk.write("apps.json", format!("{}\n{}", input[0], input[1]))
        .write("updater.yaml", input[2].to_string());
    let output: Value = serde_json::from_str(
        &desk
            .run(&["migrate", "-o=json", "apps.json", "updater.yaml"], "")
            .ok(),
    )
    .unwrap();
    assert_eq!(documents(output["manifests"].as_str().unwrap()), expected);
    assert_eq!(
        output["report"]["migrated"],
        json!(["Application/shop-staging", "Application/shop-production"])
    );
}

#[test]
fn anchors_do_not_carry_a_change_elsewhere() {
    let input =
        sample("kustomize").replace("  source:", "  source: &source") + "  info: [*source]\n";
    let (before, after) = (documents(&input), migrate(&input).ok());
    assert!(after.contains("# the cluster is shared"), "{after}");
    assert_eq!(
        documents(&after)[0]["spec"]["info"],
        before[0]["spec"]["info"]
    );
    assert!(documents(&after)[0]["spec"]["source"]["kustomize"].is_null());
}

#[test]
fn annotations_become_rules_that_choose_the_same_tags() {
    for (annotations, rules, remark) in [
        (
            "image-list: a=r/a:>=1.2 <2, r/b,",
            "A=r/a:>=1.2 <2 A_STRATEGY=semver B=r/b B_STRATEGY=semver",
            "",
        ),
        ("image-list: a=r/a:1.2", "A=r/a:1.2 A_STRATEGY=semver", ""),
        (
            "image-list: a=r/a:dev-*\na.update-strategy: Latest\na.platforms: linux/arm64, linux/amd64",
            "A=r/a A_PLATFORMS=linux/arm64,linux/amd64 A_STRATEGY=newest-build",
            "`:dev-*` is dropped",
        ),
        (
            "image-list: a=r/a\na.update-strategy: newest\na.platforms: linux/arm64",
            "A=r/a A_STRATEGY=semver",
            "unknown strategy `newest`",
        ),
        (
            "image-list: a=r/a:dev\na.update-strategy: digest\nignore-tags: old",
            "A=r/a:dev A_STRATEGY=digest",
            "the filter on tags is dropped",
        ),
        (
            "image-list: a=r/a, b=r/b\nupdate-strategy: name\nallow-tags: regexp:^v\nb.allow-tags: any",
            "A=r/a A_ALLOW_TAGS=regexp:^v A_STRATEGY=alphabetical B=r/b B_STRATEGY=alphabetical",
            "",
        ),
        (
            "image-list: a=r/a\na.tag-match: regexp:-alpine$",
            "A=r/a:>=0.0.0-0 A_ALLOW_TAGS=regexp:-alpine$ A_STRATEGY=semver",
            "",
        ),
        (
            "image-list: a=r/a\na.ignore-tags: ^old$, 1.*",
            "A=r/a A_IGNORE_TAGS=1.* A_STRATEGY=semver",
            "`^old$`, which is no glob",
        ),
        (
            "image-list: a/b=r/a, a-b=r/b, paths=r/c\na_b.kustomize.image-name: old:1",
            "AB=r/a AB2=r/b AB2_STRATEGY=semver AB_REPLACES=old AB_STRATEGY=semver PATHS2=r/c PATHS2_STRATEGY=semver",
            "",
        ),
        (
            "image-list: a=r/a\na.filter-tag: x\ngone.allow-tags: any",
            "A=r/a A_STRATEGY=semver",
            "`a.filter-tag` is dropped",
        ),
    ] {
        let migrated = migrated(&[application(annotations, json!({}))]);
        assert_eq!(migrated.rules(), rules, "{annotations}");
        migrated.reports(&[remark]);
    }
}

#[test]
fn helm_values_follow_their_images() {
    for (annotations, rules) in [
        (
            "image-list: a=r/a",
            "A=r/a A_HELM_TAG=image.tag A_STRATEGY=semver",
        ),
        (
            "image-list: a=r/a\na.helm.image-spec: a.image\na.helm.image-tag: x",
            "A=r/a A_HELM_IMAGE=a.image A_STRATEGY=semver",
        ),
        (
            "image-list: a=r/a, b=r/b",
            "A=r/a A_STRATEGY=semver B=r/b B_STRATEGY=semver",
        ),
        (
            "image-list: a=r/a, b=r/a\nb.helm.image-tag: b.tag",
            "A=r/a A_HELM_TAG=image.tag,b.tag A_STRATEGY=semver",
        ),
        (
            "image-list: a=r/a:one, b=r/a:two\nb.helm.image-tag: b.tag\nupdate-strategy: digest",
            "A=r/a:one A_HELM_TAG=image.tag A_REPLACES=r/a:one A_STRATEGY=digest B=r/a:two B_HELM_TAG=b.tag B_REPLACES=r/a:two B_STRATEGY=digest",
        ),
    ] {
        assert_eq!(
            migrated(&[application(annotations, helm())]).rules(),
            rules,
            "{annotations}"
        );
    }
    let forced = migrated(&[application(
        "image-list: a=r/a\na.helm.image-name: a.name\nforce-update: true",
        json!({}),
    )]);
    let block = documents(parameters(&forced.objects[0]["spec"]["source"])["HELM"]);
    assert_eq!(
        block,
        [json!({"parameters": [{"name": "a.name", "value": "r/a", "forceString": true}]})]
    );
}

#[test]
fn an_image_that_may_be_absent_is_optional_and_sets_no_helm_value() {
    let annotations = "image-list: a=r/a, b=r/b\nb.helm.image-tag: b.tag";
    let mut running = application(annotations, helm());
    running["status"] = json!({"summary": {"images": ["docker.io/r/b:1"]}});
    let expected =
        "A=r/a A_OPTIONAL=true A_STRATEGY=semver B=r/b B_HELM_TAG=b.tag B_STRATEGY=semver";
    assert_eq!(migrated(&[running]).rules(), expected);
    let shared = set(
        application(&format!("{annotations}\nb.force-update: true"), helm()),
        json!({}),
    );
    assert_eq!(migrated(&[shared]).rules(), expected);
}

#[test]
fn separators_inside_expressions_do_not_split_an_entry() {
    let name = r#"r/{{ .name | replace "a=,:@" "}}" }}"#;
    let annotations =
        format!("image-list: a={name}:{{{{ .range }}}}\na.update-strategy: {{{{ .strategy }}}}");
    let rules = migrated(&[set(application(&annotations, json!({})), json!({}))]).rules();
    assert_eq!(
        rules,
        format!("A={name}:{{{{ .range }}}} A_STRATEGY={{{{ .strategy }}}}")
    );
}

#[test]
fn the_report_names_files_secrets_and_lost_reviews() {
    let annotations = "image-list: a=ghcr.io/a, b=r/b\na.pull-secret: secret:argocd/ghcr#login\npull-secret: ext:/scripts/ecr.sh\n\
        write-back-method: git:secret:argocd/git\ngit-branch: main:updates\ngit-repository: https://git.example.com/b.git";
    migrated(&[application(annotations, json!({"metadata": {"namespace": "team"}}))]).reports(&[
        "`shop/.argocd-source-shop.yaml` or `shop/.argocd-source-team_shop.yaml` in https://git.example.com/b.git, branch `main`",
        "Mount the Secret `argocd/ghcr` at `/etc/digestpin/secrets/argocd/ghcr`",
        "registry `ghcr.io` `credentials: secret:argocd/ghcr#login`",
        "Mount the program `/scripts/ecr.sh`",
        "UNREVIEWED",
        "Secret `argocd/git`",
    ]);
    let values = migrated(&[application(
        "image-list: r/a\nwrite-back-method: git\nwrite-back-target: helmvalues:v.yaml",
        json!({}),
    )]);
    assert!(values.rules().contains("A_HELM_TAG") && !values.report.contains(".argocd-source"));
}

#[test]
fn an_image_updater_s_levels_merge_and_only_its_best_entry_counts() {
    let image = |name: &str| json!([{"alias": "x", "imageName": name}]);
    let unrelated = json!({"namePattern": "other", "images": image("r/other")});
    let updater = updater(json!({
        "commonUpdateSettings": {"updateStrategy": "name", "ignoreTags": ["a"], "allowTags": "regexp:^v"},
        "imagesVerification": {"cosignKey": {"secretName": "keys", "key": "release.pub"}},
        "writeBackConfig": {"method": "git", "gitConfig": {"pullRequest": {"github": {}}}},
        "applicationRefs": [
            {"namePattern": "sho*", "images": image("r/weaker")},
            {"namePattern": "*", "labelSelectors": {"matchExpressions": [{"key": "tier", "operator": "DoesNotExist"}]},
             "commonUpdateSettings": {"ignoreTags": ["b"], "forceUpdate": true},
             "images": [
                {"alias": "a", "imageName": "r/a", "commonUpdateSettings": {"updateStrategy": "semver"}},
                {"alias": "b.c", "imageName": "r/b", "imagesVerification": {"enabled": false}},
             ]},
            unrelated,
        ],
    }));
    let elsewhere = application("", json!({"metadata": {"namespace": "team"}}));
    let migrated = migrated(&[
        application("image-list: r/unused", json!({})),
        elsewhere.clone(),
        updater,
    ]);
    assert_eq!(
        migrated.rules(),
        "A=r/a A_ALLOW_TAGS=regexp:^v A_IGNORE_TAGS=b A_STRATEGY=semver A_VERIFY=keys/release.pub \
         BC=r/b BC_ALLOW_TAGS=regexp:^v BC_IGNORE_TAGS=b BC_STRATEGY=alphabetical"
    );
    assert_eq!(migrated.objects[1], elsewhere);
    assert_eq!(
        migrated.objects[2]["spec"]["applicationRefs"],
        json!([unrelated])
    );
    migrated.reports(&[
        "`keys/release.pub`",
        "UNREVIEWED",
        "`image-list` is dropped",
        "`other` stays",
    ]);
}

#[test]
fn use_annotations_takes_nothing_but_verification_from_the_image_updater() {
    let entry = json!({"namePattern": "*", "useAnnotations": true, "imagesVerification": {"cosignKey": {"secretName": "s", "key": "k"}}});
    let updater = updater(
        json!({"commonUpdateSettings": {"updateStrategy": "name"}, "applicationRefs": [entry]}),
    );
    let migrated = migrated(&[application("image-list: r/a", json!({})), updater]);
    assert_eq!(migrated.rules(), "A=r/a A_STRATEGY=semver A_VERIFY=s/k");
    assert_eq!(migrated.objects.len(), 1);
}

#[test]
fn a_set_is_selected_only_if_all_of_its_applications_are() {
    let named =
        |name: &str, patch| set(application("", json!({"metadata": {"name": name}})), patch);
    let list = |envs: [&str; 2]| json!({"generators": [{"list": {"elements": envs.map(|env| json!({"env": env}))}}]});
    let updater = updater(
        json!({"applicationRefs": [{"namePattern": "shop-p*", "images": [{"alias": "a", "imageName": "r/a"}]}]}),
    );
    let with = |set: Value| migrated(&[set, updater.clone()]);
    let rules = "A=r/a A_STRATEGY=semver";

    assert_eq!(with(named("shop-p{{ .env }}", json!({}))).rules(), rules);
    assert_eq!(
        with(named("shop-{{ .env }}", list(["prod", "preview"]))).rules(),
        rules
    );
    with(named("shop-{{ .env }}", list(["prod", "dev"])))
        .reports(&["only some of this set's Applications"]);
    with(named("shop-{{ .env }}", json!({}))).reports(&["depends on the generators"]);
    with(named("cart-{{ .env }}", json!({}))).reports(&["Migrated 0", "selects nothing"]);

    let owners = json!([{"kind": "ApplicationSet", "name": "all"}]);
    let generated = application(
        "",
        json!({"metadata": {"name": "shop-prod", "ownerReferences": owners}}),
    );
    let migrated = migrated(&[named("{{ .name }}", json!({})), generated.clone(), updater]);
    assert_eq!(migrated.rules(), rules);
    assert_eq!(migrated.objects[1..], [generated]);
}

#[test]
fn a_chart_with_values_from_another_source_becomes_helm_chart() {
    let chart = json!({"repoURL": "https://charts.example.com", "chart": "shop", "targetRevision": "1.2.3"});
    let mut first = chart.clone();
    first["helm"] = json!({"valueFiles": ["own.yaml", "$values/env/prod.yaml"], "fileParameters": [{"name": "a", "path": "$values/a.txt"}]});
    let git = json!({"repoURL": "https://git.example.com/a.git", "targetRevision": "main", "ref": "values"});
    let extra = json!({"repoURL": "https://git.example.com/b.git", "path": "extra"});
    let migrated = migrated(&[application(
        "image-list: r/a",
        json!({"spec": {"source": null, "sources": [extra, first, git]}}),
    )]);

    let [untouched, source] = &migrated.objects[0]["spec"]["sources"].as_array().unwrap()[..]
    else {
        panic!("{:?}", migrated.objects);
    };
    assert_eq!(*untouched, extra);
    assert_eq!(
        json!([
            source["repoURL"],
            source["targetRevision"],
            source["path"],
            source["chart"]
        ]),
        json!([git["repoURL"], "main", ".", null])
    );
    assert_eq!(documents(parameters(source)["HELM_CHART"]), [chart]);
    assert_eq!(
        documents(parameters(source)["HELM"]),
        [
            json!({"valueFiles": ["$chart/own.yaml", "/env/prod.yaml"], "fileParameters": [{"name": "a", "path": "/a.txt"}]})
        ]
    );
}

#[test]
fn a_directory_block_is_moved_too() {
    let patch = json!({"spec": {"source": {"directory": {"recurse": true, "jsonnet": {}}}}});
    let migrated = migrated(&[application("image-list: r/a", patch)]);
    assert_eq!(
        parameters(&migrated.objects[0]["spec"]["source"])["DIRECTORY"],
        "recurse: true\njsonnet: {}\n"
    );
}

#[test]
fn what_cannot_be_carried_over_stays_whole_and_is_reported() {
    let with = |annotations| application(annotations, json!({}));
    let source =
        |source: Value| application("image-list: r/a", json!({"spec": {"source": source}}));
    let split = json!([{"repoURL": "a", "path": ".", "helm": {"valueFiles": ["$v/v.yaml"]}}, {"repoURL": "b", "ref": "v"}]);
    for (object, cause) in [
        (
            with("image-list: a=r/a\na.allow-tags: ^v"),
            "does not start with `regexp:`",
        ),
        (with("image-list: a=r/a:latest"), "write a range"),
        (
            with("image-list: a=r/a\na.update-strategy: digest"),
            "has no tag",
        ),
        (
            with("image-list: a=r/a:~1, b=r/a:~2"),
            "two entries choose different tags",
        ),
        (
            source(json!({"plugin": {"name": "vault"}})),
            "another plugin",
        ),
        (
            source(json!({"plugin": {"name": "digestpin"}})),
            "uses digestpin already",
        ),
        (source(json!({"helm": {"valueFile": "a"}})), "unknown field"),
        (
            source(json!({"directory": {"jsonnet": {"libs": ["a"]}}})),
            "Jsonnet",
        ),
        (
            application(
                "image-list: r/a",
                json!({"spec": {"source": null, "sourceHydrator": {}}}),
            ),
            "hydrated",
        ),
        (
            application(
                "image-list: r/a",
                json!({"spec": {"source": null, "sources": split}}),
            ),
            "different Git repositories",
        ),
        (
            set(with("image-list: {{ .images }}"), json!({})),
            "how many images",
        ),
        (
            set(
                with("image-list: a=r/a{{ if .b }},b=r/b{{ end }}"),
                json!({}),
            ),
            "how many images",
        ),
        (
            set(
                with("image-list: r/a"),
                json!({"templatePatch": "spec: {source: {helm: {}}}"}),
            ),
            "spec.templatePatch",
        ),
    ] {
        let migrated = migrated(&[object.clone(), with("image-list: r/fine")]);
        migrated.reports(&["Migrated 1 object.", "Not migrated", cause]);
        assert_eq!(
            (migrated.code, &migrated.objects[0]),
            (Some(3), &object),
            "{cause}"
        );
    }
}

#[test]
fn unreadable_input_prints_nothing() {
    migrate("kind: A\n\tb: c\n").fails_with(&["standard input, line 2", "tabs"]);
    let misspelt =
        updater(json!({"commonUpdateSetting": {}, "applicationRefs": [{"namePattern": "*"}]}));
    migrate(&misspelt.to_string()).fails_with(&["unknown field `commonUpdateSetting`"]);
}
