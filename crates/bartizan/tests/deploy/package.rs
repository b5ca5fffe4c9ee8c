//! The Debian package, installed under a root of its own.

use std::process::Command;

use super::program::{folder, output_of};

#[test]
#[ignore = "needs dpkg-dev and binutils"]
fn the_package_holds_a_binary_that_accepts_its_configuration() {
    let (out, root) = (folder(), folder());
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/../../packaging/release");
    output_of(Command::new(script).arg(env!("CARGO_BIN_EXE_bartizan")).arg(out.path()));
    let architecture = output_of(Command::new("dpkg").arg("--print-architecture"));
    let name = format!("bartizan_{}_{}.deb", env!("CARGO_PKG_VERSION"), architecture.trim());
    output_of(Command::new("dpkg").arg("--extract").arg(out.path().join(name)).arg(root.path()));

    for file in [
        "usr/lib/systemd/system/bartizan.service",
        "usr/share/man/man1/bartizan-serve.1.gz",
        "usr/share/bash-completion/completions/bartizan",
    ] {
        assert!(root.path().join(file).metadata().unwrap().len() > 100, "{file}");
    }
    let mut check = Command::new(root.path().join("usr/bin/bartizan"));
    check.args(["check", "--config", "etc/bartizan/bartizan.toml"]).current_dir(&root);
    assert!(output_of(&mut check).contains("The configuration is valid"));
}
