use crate::repo::{Repo, config_map};

fn names(repo: &Repo, options: &str) -> Vec<String> {
    repo.each("", &format!("directory: {{{options}}}"), "/metadata/name")
}

#[test]
fn each_file_keeps_its_bytes_behind_a_marker() {
    let yaml = "# why\r\napiVersion:   v1\r\nkind: 'A'\r\n---\r\nkind: B # no last line end";
    let json = "{\n\t\"kind\":\"C\",  \"n\": 1.50\n}\n";
    let repo = Repo::new();
    repo.write("b.yml", yaml).write("a.json", json);
    assert_eq!(
        repo.render("", "{}").unwrap(),
        format!("---\n# Source: a.json\n{json}---\n# Source: b.yml\n{yaml}\n")
    );
}

#[test]
fn files_are_chosen_as_argo_cd_chooses_them() {
    let repo = Repo::new();
    for file in [
        ".hidden.yaml",
        "a.yaml",
        "b/c.yml",
        "b/d/e.yaml",
        "f.YAML",
        "g.txt",
        ".git/h.yaml",
        "plugin.env",
    ] {
        let name = file.trim_start_matches('.').rsplit('/').next().unwrap();
        repo.write(file, config_map(&name[..1]));
    }
    repo.link("linked-directory", "b")
        .link("dangling.yaml", "gone");
    assert_eq!(names(&repo, ""), ["h", "a"]);
    assert_eq!(
        names(&repo, "recurse: true, jsonnet: {}"),
        ["h", "a", "c", "e"]
    );
    assert_eq!(names(&repo, "recurse: true, include: 'b/*'"), ["c", "e"]);
    assert_eq!(names(&repo, "recurse: true, include: '**/*.yaml'"), ["e"]);
    assert_eq!(
        names(
            &repo,
            "recurse: true, include: '{a.yaml,b/*}', exclude: '*e.yaml'"
        ),
        ["a", "c"]
    );
    assert_eq!(
        names(&repo, "disableExtensionFilter: true"),
        ["h", "a", "f", "g"]
    );
}

#[test]
fn files_that_are_no_manifests_are_passed_over() {
    let repo = Repo::new();
    repo.write("a.yaml", config_map("a"))
        .write("empty.yaml", "# nothing\n---\n")
        .write("values.yaml", "image: {tag: 1}")
        .write("list.yaml", "- op: add")
        .write("broken.yaml", "a: [")
        .write("latin1.yaml", b"name: caf\xe9")
        .write(
            "skipped.yaml",
            format!("# +argocd:skip-file-rendering\n{}{{{{", config_map("b")),
        );
    assert_eq!(
        repo.render("", "{}").unwrap(),
        format!("---\n# Source: a.yaml\n{}", config_map("a"))
    );
}

#[test]
fn byte_order_marks_and_json_streams_are_read() {
    let utf16: Vec<u8> = format!("\u{feff}{}", config_map("b"))
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    let object = |name| format!(r#"{{"kind": "A", "metadata": {{"name": "{name}"}}}}"#);
    let repo = Repo::new();
    repo.write("a.json", format!("\u{feff}{}", object(r"a\/\ud83d\ude00")))
        .write("b.yaml", utf16)
        .write("c.yaml", object("c") + &object("d"));
    assert_eq!(names(&repo, ""), ["a/😀", "b", "c", "d"]);
}

#[test]
fn every_broken_manifest_is_named_and_nothing_is_rendered() {
    let repo = Repo::new();
    repo.write("good.yaml", config_map("a"))
        .write("broken.yaml", config_map("["))
        .write("second.yaml", "kind: A\n---\nno: [")
        .write(
            "latin1.yaml",
            [config_map("a").as_bytes(), b"# caf\xe9"].concat(),
        )
        .write("two.json", r#"{"kind": "A"} {"kind": "B"}"#)
        .write("package.json", r#"{"name": "a"}"#)
        .write("app.jsonnet", "{}");
    let files = [
        "6 problems",
        "broken.yaml",
        "second.yaml, line 3:",
        "latin1.yaml: line 5",
        "two.json",
        "package.json",
        "app.jsonnet: digestpin does not render Jsonnet",
    ];
    repo.fails("", "{}", &files);
}

#[test]
fn jsonnet_options_and_bad_globs_are_refused() {
    let repo = Repo::new();
    repo.write("a.yaml", config_map("a"));
    repo.fails(
        "",
        "directory: {jsonnet: {libs: [vendor]}, exclude: '{a'}",
        &["Jsonnet", "DIRECTORY.exclude"],
    );
}

#[test]
fn a_huge_glob_is_refused() {
    let glob = "*a".repeat(100_000);
    let repo = Repo::new();
    repo.chart("app", "1.0.0", "");
    for options in [
        format!("directory: {{include: '{glob}'}}"),
        format!("helm: {{valueFiles: ['{glob}']}}"),
    ] {
        repo.fails("app", &options, &["a glob may have"]);
    }
}

#[test]
fn nothing_is_rendered_only_on_purpose() {
    let repo = Repo::new();
    repo.write("deeper/a.yaml", config_map("a"))
        .write("values.yaml", "a: 1")
        .write("old.yaml", "# kind: List");
    repo.fails("", "{}", &["prune everything", "recurse"]);
    repo.write("none.yaml", "{apiVersion: v1, kind: List, items: []}");
    assert_eq!(repo.each("", "{}", "/kind"), ["List"]);
}

#[test]
fn the_limit_counts_all_files_together() {
    let mut repo = Repo::new();
    repo.limits.manifest_bytes = 100;
    repo.write("a.yaml", config_map("a"));
    assert_eq!(names(&repo, ""), ["a"]);
    repo.write("b.yaml", config_map("b"))
        .fails("", "{}", &["limit of 100 bytes"]);
}
