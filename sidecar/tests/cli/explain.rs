use crate::{Desk, deployment};

fn desk() -> Desk {
    let desk = Desk::new();
    for tag in [
        "1.4.2",
        "1.4.7",
        "1.5.0-rc.1",
        "2.0.0",
        "latest",
        "20240115",
    ] {
        desk.push(&format!("shop/cart:{tag}"));
    }
    desk.write(
        "app.yaml",
        deployment(&["shop/cart:1.0", "shop/db:16", "corp.example/x"]),
    );
    desk.write(
        "plugin.env",
        "IMAGE_CART=shop/cart:^1.4\nIMAGE_CART_IGNORE_TAGS=1.4.7\nIGNORE_IMAGES=corp.example",
    );
    desk
}

#[test]
fn explain_shows_places_rules_refusals_and_winners() {
    let desk = desk();
    desk.push("shop/db:16");
    desk.run(&["generate"], "").ok();
    desk.push("shop/db:16");
    let text = desk.run(&["explain"], "").ok();
    insta::assert_snapshot!(
        regex::Regex::new("[0-9a-f]{64}")
            .unwrap()
            .replace_all(&text, "…")
    );
}

#[test]
fn explain_reports_as_much_as_it_can_before_it_fails() {
    let ran = desk().run(&["explain", "--output=json"], "");
    let report: serde_json::Value = serde_json::from_str(&ran.stdout).unwrap();
    assert!(
        report["images"][0]["winner"]
            .as_str()
            .unwrap()
            .starts_with("shop/cart:1.4.2@")
    );
    assert_eq!(
        report["images"][0]["refused"][0],
        serde_json::json!({"reason": "ignored by `1.4.7`", "tags": ["1.4.7"]})
    );
    assert_eq!(
        report["problems"][0]["place"],
        "Deployment/shop at /spec/template/spec/containers/1/image"
    );
    assert_eq!(ran.code, Some(1));
}
