use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::process::{Scratch, run};

/// A Git repository on the branch `main`. Argo CD sees a commit at its next refresh.
pub struct Repository {
    dir: PathBuf,
    scratch: Arc<Scratch>,
}

impl Repository {
    pub(super) fn create(scratch: &Arc<Scratch>, name: &str) -> Self {
        let dir = scratch.dir(&format!("git/{name}")).into();
        let repository = Self {
            dir,
            scratch: scratch.clone(),
        };
        repository.git(&["init", "--initial-branch=main"]);
        repository
    }

    pub fn url(&self) -> String {
        format!("file://{}", self.dir.display())
    }

    /// The work tree.
    pub fn dir(&self) -> &Path {
        &self.dir
    }

    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) -> &Self {
        let path = self.dir.join(path);
        fs::create_dir_all(path.parent().expect("it is in the work tree"))
            .and_then(|()| fs::write(&path, content))
            .expect("the work tree is writable");
        self
    }

    /// Copies what the directory `from` holds into the work tree's directory `to`.
    pub fn copy(&self, from: impl AsRef<Path>, to: &str) -> &Self {
        let to = self.dir.join(to);
        fs::create_dir_all(&to).expect("the work tree is writable");
        run(self
            .scratch
            .command("cp")
            .arg("-R")
            .arg(from.as_ref().join("."))
            .arg(to));
        self
    }

    /// Commits the whole work tree and returns the commit's id.
    pub fn commit(&self) -> String {
        self.git(&["add", "--all"]);
        self.git(&["commit", "--allow-empty", "--message=Change"]);
        self.git(&["rev-parse", "HEAD"])
    }

    /// Runs any Git command, such as `["switch", "-c", "preview"]`, and returns its trimmed output.
    pub fn git(&self, args: &[&str]) -> String {
        let mut git = self.scratch.command("git");
        git.args(["-c", "user.name=Lab", "-c", "user.email=lab@example.com"]);
        run(git.args(args).current_dir(&self.dir)).trim().to_owned()
    }
}
