use std::fs;
use std::process::Command;

use super::program::Program;
use crate::rig::*;

/// Sends the test alert to a server with a self-signed certificate. Returns the letter, or why not.
fn deliver(kind: &str, password: &str, is_trusted: bool) -> Result<String, String> {
    let (port, scheme) = (free_port(), if kind == "smtps" { "smtps" } else { "smtp" });
    let config = format!(
        "[alerts.email]\nserver = '{scheme}://127.0.0.1:{port}'\nusername = 'waf'
         password = '{password}'\nfrom = 'waf@shop.example'\nto = 'ops@shop.example'"
    );
    let firewall = Firewall::start(&["--mirror"], &config);
    certify(&firewall.path(""), "127.0.0.1");
    let mut server = Command::new("python3");
    server.args(["-c", include_str!("mail_server.py"), &port.to_string(), kind]);
    let _server = Program::listening(server.current_dir(firewall.path("")), port);

    let mut test = firewall.command(&["alerts", "test"]);
    let sent =
        test.envs(is_trusted.then_some(("SSL_CERT_FILE", "127.0.0.1.pem"))).output().unwrap();
    let letter = fs::read_dir(firewall.path("box/new")).unwrap().next();
    assert_eq!(sent.status.success(), letter.is_some(), "{sent:?}");
    let letter = letter.map(|file| fs::read_to_string(file.unwrap().path()).unwrap());
    letter.ok_or_else(|| String::from_utf8(sent.stderr).unwrap())
}

#[test]
#[ignore = "outside suite: needs aiosmtpd"]
fn mail_goes_over_tls_to_a_verified_server() {
    let letter = deliver("smtps", "secret", true).unwrap();
    assert!(letter.contains("Auto-Submitted: auto-generated") && !letter.contains("@localhost>"));
    assert!(deliver("smtps", "secret", false).unwrap_err().contains("certificate"));
}

#[test]
#[ignore = "outside suite: needs aiosmtpd"]
fn a_relay_on_this_machine_may_demand_starttls() {
    deliver("starttls", "secret", false).unwrap();
    assert!(deliver("starttls", "wrong", false).unwrap_err().contains("535"));
}
