//! Where logins come from, and how they are used.

use digestpin_testkit::faulty::{Auth, Registry};
use serde_json::json;

use crate::support::*;

#[tokio::test]
async fn a_script_runs_once_and_again_when_its_login_is_refused() {
    let registry = Registry::start();
    let (digest, image) = (registry.push("app", "1"), registry.name("app:1"));
    let site = Site::with_entry(json!({"prefix": registry.host(), "credentials": "ext:login"}));
    site.script("login", "echo run >> $SITE/runs; cat $SITE/password");
    let client = site.client();
    for (login, runs) in [("me:1", 1), ("me:1", 1), ("me:2", 2)] {
        site.write("password", login);
        registry.require(Auth::basic(login));
        assert_eq!(pin(&client, &image).await.as_ref(), Ok(&digest));
        assert_eq!(site.read("runs").lines().count(), runs);
    }
}
