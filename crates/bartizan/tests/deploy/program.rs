use std::fs;
use std::net::TcpStream;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command};

use tempfile::{NamedTempFile, TempDir};

use crate::rig::wait_for;

/// An outside server, stopped with its children when dropped.
pub struct Program {
    process: Child,
    output: NamedTempFile,
}

impl Program {
    pub fn listening(command: &mut Command, port: u16) -> Self {
        let output = NamedTempFile::new().unwrap();
        let file = || output.as_file().try_clone().unwrap();
        let started = command.process_group(0).stdout(file()).stderr(file()).spawn();
        let process = started.unwrap_or_else(|error| panic!("{command:?}: {error}"));
        let mut this = Self { process, output };
        wait_for("a program's port", || {
            assert!(this.process.try_wait().unwrap().is_none(), "{command:?} ended");
            TcpStream::connect(("127.0.0.1", port)).ok()
        });
        this
    }

    /// nginx with `servers` in its http block.
    pub fn nginx(folder: &Path, servers: &str, port: u16) -> Self {
        let here = folder.display();
        let temporary = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"];
        let temporary = temporary.map(|kind| format!("{kind}_temp_path {here}/{kind};")).concat();
        let config = format!(
            "daemon off; master_process off; pid {here}/{port}.pid; error_log stderr; events {{}}
             http {{ access_log off; include /etc/nginx/mime.types; {temporary}\n{servers} }}"
        );
        let path = folder.join(format!("{port}.conf"));
        fs::write(&path, config).unwrap();
        Self::listening(Command::new("nginx").args(["-e", "stderr", "-c"]).arg(path), port)
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        _ = Command::new("bash")
            .args(["-c", &format!("kill -KILL -- -{}", self.process.id())])
            .status();
        _ = self.process.wait();
        if std::thread::panicking() {
            eprintln!("{}", fs::read_to_string(&self.output).unwrap_or_default());
        }
    }
}

/// A folder that a server can enter after dropping its privileges.
pub fn folder() -> TempDir {
    tempfile::Builder::new().permissions(fs::Permissions::from_mode(0o755)).tempdir().unwrap()
}

/// A file of `packaging/recipes`, moved to these ports.
pub fn recipe(name: &str, front: u16, firewall: u16, application: u16) -> String {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../packaging/recipes").join(name);
    fs::read_to_string(path)
        .unwrap()
        .replace(":8480", ":{firewall}")
        .replace(":3000", &format!(":{application}"))
        .replace(":{firewall}", &format!(":{firewall}"))
        .replace("listen 80;", &format!("listen 127.0.0.1:{front};"))
        .replace("\n:80 {", &format!("\n:{front} {{\nbind 127.0.0.1"))
}

pub fn output_of(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    let text = String::from_utf8_lossy(&output.stdout).into_owned();
    assert!(
        output.status.success(),
        "{command:?}: {text}{}",
        String::from_utf8_lossy(&output.stderr)
    );
    text
}
