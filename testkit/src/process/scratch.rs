use std::ffi::OsStr;
use std::fs;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

/// Waits for the end of its input, which comes however its parent ends.
const JANITOR: &str = r#"
    read -r _
    kill -s KILL -- "-$1"
    for _ in 1 2 3 4 5; do
        rm -rf -- "$2" && break
        sleep 1
    done"#;

/// A temporary directory and a process group. Both go when this is dropped or the process ends,
/// even by SIGKILL.
pub struct Scratch {
    dir: PathBuf,
    /// Keeps the group, and so its id, in existence while no server runs.
    leader: Child,
    janitor: Child,
}

impl Scratch {
    pub fn create() -> Self {
        let dir = tempfile::Builder::new().prefix("digestpin-lab-").tempdir();
        let dir = dir.expect("cannot create a temporary directory");
        let leader = detach(&mut Command::new("cat"));
        let group = leader.id().to_string();
        let janitor = detach(
            Command::new("sh")
                .args(["-c", JANITOR, "janitor", &group])
                .arg(dir.path()),
        );
        Self {
            dir: dir.keep(),
            leader,
            janitor,
        }
    }

    /// The path of `name` in the directory, as text for use in arguments and settings.
    pub fn path(&self, name: &str) -> String {
        self.dir.join(name).display().to_string()
    }

    /// Creates a subdirectory and returns its path.
    pub fn dir(&self, name: &str) -> String {
        let path = self.path(name);
        fs::create_dir_all(&path).expect("the directory is writable");
        path
    }

    /// Replaces a file in one step, so that no reader sees half of it, and returns its path.
    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> String {
        let path = self.path(name);
        let parent = Path::new(&path).parent().expect("it is in the directory");
        fs::create_dir_all(parent).expect("the directory is writable");
        let file = tempfile::NamedTempFile::new_in(parent).expect("the directory is writable");
        fs::write(&file, content).expect("the disk has room");
        file.persist(&path).expect("the directory is writable");
        path
    }

    /// A command in the group, with its home in the directory and none of the user's settings.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command
            .process_group(self.leader.id().cast_signed())
            .current_dir(&self.dir)
            .stdin(Stdio::null())
            .env_clear()
            .env("PATH", crate::tools::search_path(&[]))
            .env("HOME", self.dir("home"))
            .env("TMPDIR", self.dir("tmp"));
        command
    }
}

/// In a group of its own, Ctrl-C does not reach it.
fn detach(command: &mut Command) -> Child {
    command
        .process_group(0)
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .expect("`sh` and `cat` are on PATH")
}

impl Drop for Scratch {
    fn drop(&mut self) {
        // Waiting closes a child's input.
        let _ = self.janitor.wait();
        let _ = self.leader.wait();
    }
}
