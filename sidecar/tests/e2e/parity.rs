//! A source gives the same manifests through digestpin as it does natively, but for its pins.

use std::collections::BTreeMap;
use std::fs;

use digestpin_testkit::lab::App;
use digestpin_testkit::{documents, project_path};
use serde_json::{Value, json};

use crate::lab;

/// What the test data calls the lab's registry.
const REGISTRY: &str = "registry.example/web";

#[test]
fn every_source_option_gives_the_native_result() {
    let case = lab().case("parity");
    let image = case.image("web");
    let pins = ["0", "1"].map(|tag| (format!("{image}:{tag}"), case.push(&format!("web:{tag}"))));
    case.git.copy(project_path("testdata/parity"), ".");
    let localize = |path: &str| {
        fs::read_to_string(case.git.dir().join(path))
            .unwrap()
            .replace(REGISTRY, &image)
    };
    for path in [
        "chart/values.yaml",
        "overlay/kustomization.yaml",
        "directory/a-first.json",
    ] {
        case.git.write(path, localize(path));
    }
    case.git.commit();

    let sources: BTreeMap<String, Value> =
        serde_json::from_value(documents(&localize("sources.yaml")).remove(0)).unwrap();
    for (name, source) in sources {
        let block = ["helm", "kustomize", "directory"]
            .into_iter()
            .find_map(|it| Some((it, source.get(it)?)));
        let parameter = block
            .map(|(name, block)| json!({"name": name.to_uppercase(), "string": block.to_string()}));
        let plugin =
            json!({"path": source["path"], "plugin": {"parameters": Vec::from_iter(parameter)}});
        let mut native = source.clone();
        native["plugin"] = Value::Null;

        // One name in two namespaces gives both the same default release name.
        let plugin = case.create_app_in(&case.name, &name, json!({"source": plugin}));
        let mut object = case.application(&name, json!({"source": native}));
        if let Some((name, block)) = block {
            // Merging has dropped its nulls, which mean something to Helm.
            object["spec"]["source"][name] = block.clone();
        }
        case.lab.cluster.apply_object("argocd", &object);
        let native = case.app(&name);
        let (native, pinned) = (targets(&native), targets(&plugin));
        let expected = pins.iter().fold(native.clone(), |text, (tag, pin)| {
            text.replace(&format!(": \"{tag}\""), &format!(": \"{pin}\""))
        });
        assert_ne!(expected, native, "{name} has no image to pin");
        for (line, expected) in pinned.lines().zip(expected.lines()) {
            assert_eq!(line, expected, "{name}");
        }
        assert_eq!(pinned.len(), expected.len(), "{name}");
    }
}

/// The manifests without what names their Application, or explains their pins.
fn targets(app: &App) -> String {
    app.wait_until("the first comparison", |app| {
        app["status"]["reconciledAt"].is_string()
    });
    let mut manifests = app.targets();
    for metadata in manifests
        .iter_mut()
        .filter_map(|it| it["metadata"].as_object_mut())
    {
        if let Some(Value::Object(annotations)) = metadata.get_mut("annotations") {
            annotations.shift_remove("argocd.argoproj.io/tracking-id");
            annotations.shift_remove("digestpin.dev/images");
        }
    }
    serde_json::to_string_pretty(&manifests).unwrap()
}
