//! Rewriting, byte for byte, in each way that YAML and JSON can be written.

use crate::rewritten;

/// `@d` marks where a pin goes: the input is `expected` without it.
#[track_caller]
fn pins(expected: &str) {
    assert_eq!(rewritten(&expected.replace("@d", ""), None), expected);
}

/// A Pod with one container, whose lines are given, and more top-level keys before it.
fn pod(before: &str, container: &str) -> String {
    format!("kind: Pod\n{before}spec:\n  containers:\n  - {container}\n")
}

#[track_caller]
fn annotates(metadata: &str, expected: &str) {
    let output = rewritten(&pod(metadata, "image: a"), Some("why"));
    assert_eq!(
        output,
        pod(
            &expected.replace("KEY", "digestpin.dev/images"),
            "image: a@d"
        )
    );
    let scan = crate::scanned(&output);
    let mut again = crate::changes(&scan, Some("why"));
    again.edits.clear();
    assert_eq!(crate::splice(&output, &scan, &again).unwrap(), output);
}

#[test]
fn comments_blank_lines_and_indentation_stay() {
    pins(
        "# image: a\nkind: Pod   # a\n\n\nspec:\n    containers:\n        -   image:   a@d    # a\n\n# end",
    );
}

#[test]
fn every_scalar_style_stays() {
    for image in [
        "'r.example:5000/a:1@d'",
        "\"a@d\"",
        ">-\n      a@d",
        "|  # a\n      a@d\n\n",
        "|+\n      a@d\n",
        "\n      a@d",
        "!!str a@d",
        "&a # a\n      !!str 'a@d'",
        "' a@d '",
    ] {
        pins(&pod("", &format!("image: {image}\n    name: a")));
    }
    pins("{kind: Pod, spec: {containers: [{image: a:1@d},{image: b@d}]}}");
    pins("kind: Pod\nspec:\n  containers:\n  - image: >\n      a@d");
}

#[test]
fn an_image_spelled_with_escapes_is_written_anew() {
    let output = rewritten(
        &pod("", "image: &i \"shop\\x2Fca\\\n      rt\" # kept"),
        None,
    );
    assert_eq!(output, pod("", "image: &i \"shop/cart@d\" # kept"));
}

#[test]
fn multi_byte_text_does_not_shift_the_edit() {
    pins(&pod(
        "note: |\n  größer 日本語 😀\n  é\nß: 'ü' # ø\n",
        "{name: é, image: a@d}",
    ));
}

#[test]
fn line_ends_and_byte_order_marks_stay() {
    let text = pod("metadata:\n  name: a\n", "image: >-\n      a@d");
    pins(&format!("{text}---\n\u{feff}{text}").replace('\n', "\r\n"));
    let output = rewritten(&text.replace('\n', "\r\n"), Some("one\ntwo"));
    assert!(
        output.contains("|-\r\n      one\r\n      two\r\n  name"),
        "{output}"
    );
}

#[test]
fn the_last_of_two_equal_keys_counts() {
    pins(&pod(
        "metadata:\n  labels: {app: a, app: b}\n",
        "image: a\n    image: b@d",
    ));
}

#[test]
fn a_list_with_no_value_is_empty() {
    pins("kind: Pod\nspec:\n  initContainers:\n  containers:\n  - image: a@d\n");
}

#[test]
fn empty_documents_pass_through() {
    let pod = pod("", "image: a@d");
    pins(&format!(
        "---\n---\n# only a comment\n--- # here too\nnull\n---\n{pod}...\n---\n\n---\n{pod}---"
    ));
    pins("");
}

#[test]
fn json_is_read_as_json() {
    let pod = r#"{"kind":"Pod","x":["\ud83d\ude00 \/\"\\",-1e3,null],"spec"
        :{"containers":[{"image":"a@d"}]}}"#;
    pins(&format!("{pod}{pod}\n\tnull\n{pod}\n"));
    pins(&format!("{pod}\n---\n{pod}\n"));
    let annotated = rewritten(pod, Some("one\ntwo"));
    let value: serde_json::Value = serde_json::from_str(&annotated).unwrap();
    assert_eq!(
        value["metadata"]["annotations"]["digestpin.dev/images"],
        "one\ntwo"
    );
}

#[test]
fn what_go_accepts_beyond_yaml_1_2_is_accepted() {
    for odd in [
        "a: [\n1,\n2\n]",
        "a:\n  b: \"x\ny\"",
        "a: \"x\"#c",
        "a: |#c\n  x",
        "a:\n|\n x",
        "a: [b,#c\n d]",
        "a: [-, b]",
        "a: [!!str, b]",
        "a: &x k\n*x: 2",
        "a: \u{feff}x",
        "a: {b:, c: [d:]}",
        r#"a: "it\'s \'so\'""#,
    ] {
        pins(&pod(&format!("{odd}\n"), "image: a@d"));
    }
}

#[test]
fn an_alias_of_another_field_is_replaced() {
    let output = rewritten(&pod("", "name: &n cart\n    image: *n"), None);
    assert_eq!(output, pod("", "name: &n cart\n    image: \"cart@d\""));
}

#[test]
fn an_anchor_whose_uses_all_get_the_same_pin_is_edited_in_place() {
    pins(&pod("", "image: &i a@d\n  - image: *i"));
    pins(&pod("", "&c {image: a@d}\n  - *c\n  - {<<: *c, name: b}"));
}

#[test]
fn a_pin_does_not_spread_to_other_uses_of_its_anchor() {
    let output = rewritten(&pod("", "image: &i cart\n    name: *i"), None);
    assert_eq!(output, pod("", "image: &i cart@d\n    name: cart"));
}

#[test]
fn a_copy_keeps_the_types_of_its_values() {
    let base =
        "x: &c {image: a, n: 010, y: on, s: '1', e: , t: !!int '2', q: \"it\\'s\", l: [a b]}\n";
    let copy =
        r#"{image: "a@d", n: 010, y: on, s: "1", e: null, t: !!int "2", q: "it's", l: ["a b"]}"#;
    assert_eq!(rewritten(&pod(base, "*c"), None), pod(base, copy));
}

#[test]
fn merge_keys_have_the_precedence_that_go_gives_them() {
    pins(&pod("", "{<<: {image: a}, image: b@d}"));
    pins(&pod("", "{image: a, <<: {image: b@d}}"));
    pins(&pod("", "{!!merge <<: [{image: a@d}, {image: b}]}"));
    pins(&pod("", "{'<<': {image: a}}"));
}

#[test]
fn the_annotation_goes_into_any_kind_of_metadata() {
    annotates(
        "metadata:\n    name: a\n",
        "metadata:\n    annotations:\n      KEY: \"why\"\n    name: a\n",
    );
    annotates(
        "metadata:\n  annotations:\n    # c\n    a: b\n",
        "metadata:\n  annotations:\n    # c\n    KEY: \"why\"\n    a: b\n",
    );
    annotates(
        "metadata: {name: a}\n",
        "metadata: {\"annotations\": {\"KEY\": \"why\"}, name: a}\n",
    );
    annotates(
        "metadata: {annotations}\n",
        "metadata: {annotations: {\"KEY\": \"why\"}}\n",
    );
    annotates(
        "metadata:\n  annotations: {}\n",
        "metadata:\n  annotations: {\"KEY\": \"why\"}\n",
    );
    annotates(
        "metadata:\n  annotations: # c\n",
        "metadata:\n  annotations: {\"KEY\": \"why\"} # c\n",
    );
    annotates(
        "metadata: ~\n",
        "metadata: {\"annotations\": {\"KEY\": \"why\"}}\n",
    );
    annotates(
        "metadata:\n  annotations:\n    digestpin.dev/images: |\n      old\n\n    a: b\n",
        "metadata:\n  annotations:\n    KEY: \"why\"\n\n    a: b\n",
    );
}

#[test]
fn missing_metadata_is_made() {
    assert_eq!(
        rewritten(&pod("", "image: a"), Some("one\ntwo")),
        "metadata:\n  annotations:\n    digestpin.dev/images: |-\n      one\n      two\n"
            .to_owned()
            + &pod("", "image: a@d")
    );
}

#[test]
fn the_annotation_never_reaches_a_pod_template() {
    annotates(
        "metadata: &m\n  name: a\ntemplate:\n  metadata: *m\n",
        "metadata: &m\n  annotations:\n    KEY: \"why\"\n  name: a\ntemplate:\n  metadata: {name: a}\n",
    );
    annotates(
        "template: &a {b: c}\nmetadata:\n  annotations: *a\n",
        "template: &a {b: c}\nmetadata:\n  annotations: {\"KEY\": \"why\", b: c}\n",
    );
    annotates(
        "metadata:\n  annotations: &a\ntemplate: *a\n",
        "metadata:\n  annotations: &a {\"KEY\": \"why\"}\ntemplate: null\n",
    );
}

#[test]
fn one_anchor_may_be_the_metadata_of_one_item_and_the_annotations_of_another() {
    let list = |first: &str, second: &str| {
        let item = |metadata| {
            format!("- {{kind: Pod, metadata: {metadata}, spec: {{containers: [image: auto]}}}}\n")
        };
        format!(
            "kind: List\nitems:\n{}{}",
            item(format!("&a {first}")),
            item(format!("{{annotations: {second}}}"))
        )
    };
    let annotations = r#"{"digestpin.dev/images": "why"}"#;
    assert_eq!(
        rewritten(&list("{}", "*a"), Some("why")),
        list(&format!(r#"{{"annotations": {annotations}}}"#), annotations)
    );
}
