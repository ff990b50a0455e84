//! All that can be tried of the image without a container engine.

use std::fs::File;

use digestpin_testkit::process::{Scratch, run};
use digestpin_testkit::registry::Registry;
use digestpin_testkit::tools::Tool;
use digestpin_testkit::{cargo, project_path, read_project_file};

#[test]
fn the_dockerfiles_binary_pins_as_uid_999_in_an_empty_read_only_root() {
    let dockerfile = read_project_file("sidecar/Dockerfile");
    let build = dockerfile
        .lines()
        .find_map(|line| line.strip_prefix("RUN cargo rustc "))
        .unwrap();
    // Optimising would take minutes and link nothing differently.
    let args: Vec<_> = build.split(' ').filter(|&arg| arg != "--release").collect();
    let binary = cargo::build("rustc", &args);

    let (registry, scratch) = (Registry::start(), Scratch::create());
    let (image, digest) = (registry.image("web:dev"), registry.push("web:dev"));
    let pod = format!(
        "{{apiVersion: v1, kind: Pod, metadata: {{name: web}}, spec: {{containers: [{{name: web, image: '{image}'}}]}}}}"
    );

    // This needs unprivileged user namespaces. Ubuntu allows them after
    // `sysctl kernel.apparmor_restrict_unprivileged_userns=0`.
    let mut sandbox = scratch.command(Tool::BUBBLEWRAP.path());
    sandbox.args([
        "--unshare-user",
        "--uid",
        "999",
        "--gid",
        "999",
        "--cap-drop",
        "ALL",
        "--clearenv",
    ]);
    sandbox.arg("--ro-bind").arg(binary).args([
        "/digestpin",
        "--remount-ro",
        "/",
        "/digestpin",
        "pin",
    ]);
    let pinned = run(sandbox.stdin(File::open(scratch.write("pod.yaml", &pod)).unwrap()));
    assert_eq!(pinned, pod.replace(&image, &format!("{image}@{digest}")));
}

#[test]
fn actionlint_accepts_the_workflow() {
    run(Tool::ACTIONLINT
        .command()
        .arg(project_path(".github/workflows/ci.yaml")));
}
