//! Several teams on one Argo CD, and rules that are wary of a new image.

use digestpin_testkit::kubernetes::ARGOCD;
use digestpin_testkit::registry::Image;
use digestpin_testkit::wait::wait_until;
use serde_json::json;

use crate::deploying::*;
use crate::{lab, own_lab};

#[test]
fn nothing_learnt_with_one_projects_login_serves_another_project() {
    let lab = own_lab(|_| {});
    let login = lab.write("owners.json", lab.registry.docker_config());
    lab.write("docker/config.json", "{}");
    let allow = |projects: &str| {
        lab.write(
            "config.yaml",
            format!("dockerConfigs: [{{path: '{login}', projects: [{projects}]}}]"),
        )
    };
    allow("default, partner");
    for name in ["partner", "stranger"] {
        let mut project = lab.cluster.get("AppProject", ARGOCD, "default").unwrap();
        project["metadata"] = json!({"name": name});
        lab.cluster.apply_object(ARGOCD, &project);
    }
    let (case, other) = (lab.case("owner"), lab.case("stranger"));
    let (owner, _) = deploy(&case, automated(true));
    let stranger =
        other.create_app(json!({"project": "stranger", "source": {"repoURL": case.git.url()}}));
    wait_for_state(&stranger, "AwaitingImage");

    let second = case.push("api:dev");
    wait_for_deployment(&owner, &second);
    pass_cycles(&lab, 3);
    assert!(
        stranger
            .wait_for_condition("ComparisonError")
            .contains("login")
    );
    assert!(!stranger.lock().to_string().contains("@sha256:"));

    // A lock that moves to another project keeps only what that project can see.
    owner.patch(json!({"spec": {"project": "partner"}}));
    wait_until("the lock to follow", || {
        owner.lock()["spec"]["project"] == "partner"
    });
    wait_for_deployment(&owner, &second);
    owner.patch(json!({"spec": {"project": "stranger"}}));
    wait_for_state(&owner, "AwaitingImage");
    assert!(!owner.lock()["spec"].to_string().contains("@sha256:"));
    assert_eq!(case.images("Deployment", "web"), [second]);
}

#[test]
fn a_refused_candidate_is_reported_and_a_good_one_waits_its_minimum_age() {
    let case = lab().case("wary");
    let build = |tag: &str, platforms| {
        let image = Image {
            created: Some("2001-01-01T00:00:00Z"),
            platforms,
        };
        format!(
            "{}@{}",
            case.image(&format!("api:{tag}")),
            lab().registry.push_image(&format!("wary/api:{tag}"), image)
        )
    };
    let first = build("1.0.0", &["linux/arm64"]);
    case.git.write("app.yaml", web(&case.image("api"))).commit();
    let settings = [
        ("IMAGE_API", &*case.image("api")),
        ("IMAGE_API_PLATFORMS", "linux/arm64"),
        ("IMAGE_API_MIN_AGE", "1d"),
    ];
    let app = case.create_app(with_settings(automated(true), &settings));
    wait_for_deployment(&app, &first);

    build("1.2.0", &["linux/amd64"]);
    assert!(wait_for_event(&app, "CandidateRefused").contains("not built for linux/arm64"));
    let good = build("1.1.0", &["linux/arm64"]);
    wait_until("the candidate to be seen", || {
        app.lock()["spec"]["images"][0]["waiting"][0]
            .to_string()
            .contains(&good)
    });
    pass_cycles(lab(), 3);
    assert_eq!(case.images("Deployment", "web"), [first]);

    let mut images = app.lock()["spec"]["images"].take();
    images[0]["waiting"][0]["firstSeen"] =
        json!(jiff::Timestamp::now() - jiff::SignedDuration::from_hours(24));
    lab().cluster.patch(
        "ImageLock",
        ARGOCD,
        &app.name,
        &json!({"spec": {"images": images}}),
    );
    wait_for_deployment(&app, &good);
}
