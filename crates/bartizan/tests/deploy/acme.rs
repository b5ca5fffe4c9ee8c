use std::fs;
use std::process::Command;

use super::program::{Program, folder, output_of};
use crate::rig::*;

#[test]
#[ignore = "outside suite: needs pebble and curl"]
fn a_certificate_is_obtained_and_kept() {
    let [dns, dns_admin, directory, pebble_admin, tls, unused] = [(); 6].map(|()| free_port());
    let folder = folder();
    let here = folder.path();
    let own = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    fs::write(here.join("pebble.pem"), own.cert.pem()).unwrap();
    fs::write(here.join("pebble.key"), own.key_pair.serialize_pem()).unwrap();
    let settings = serde_json::json!({ "pebble": {
        "listenAddress": format!("127.0.0.1:{directory}"),
        "managementListenAddress": format!("127.0.0.1:{pebble_admin}"),
        "certificate": "pebble.pem", "privateKey": "pebble.key", "tlsPort": tls, "httpPort": unused,
    }});
    fs::write(here.join("pebble.json"), settings.to_string()).unwrap();

    // It answers 127.0.0.1 for every name.
    let mut names = Command::new("pebble-challtestsrv");
    names.args(["-http01=", "-https01=", "-tlsalpn01=", "-defaultIPv6=", "-defaultIPv4=127.0.0.1"]);
    names.args([format!("-dns01=127.0.0.1:{dns}"), format!("-management=127.0.0.1:{dns_admin}")]);
    let _names = Program::listening(&mut names, dns_admin);
    let mut pebble = Command::new("pebble");
    pebble.args(["-config=pebble.json", &format!("-dnsserver=127.0.0.1:{dns}")]);
    pebble.envs([("PEBBLE_VA_NOSLEEP", "1"), ("PEBBLE_WFE_NONCEREJECT", "0")]);
    let pebble = Program::listening(pebble.current_dir(here), directory);

    let config = format!(
        "listen_tls = '{tls}'\n[acme]\ndomains = ['shop.test', 'www.shop.test']\nemail = 'ops@shop.test'
         directory = 'https://127.0.0.1:{directory}/dir'\nca = {:?}",
        here.join("pebble.pem")
    );
    let firewall = Firewall::before(&Application::start(), &config);
    firewall.line("obtained a certificate");

    let curl = |args: &[&str]| {
        output_of(Command::new("curl").args(["-sS", "--noproxy", "*"]).args(args).current_dir(here))
    };
    curl(&[
        "--cacert",
        "pebble.pem",
        "-o",
        "root.pem",
        &format!("https://127.0.0.1:{pebble_admin}/roots/0"),
    ]);
    let visit = |name: &str| {
        let (resolve, url) = (format!("{name}:{tls}:127.0.0.1"), format!("https://{name}:{tls}/"));
        curl(&["--cacert", "root.pem", "--resolve", &resolve, "-w", " %{http_version}", &url])
    };
    assert_eq!(["shop.test", "www.shop.test"].map(visit), ["ok 2"; 2]);

    drop(pebble);
    firewall.reload(&config);
    assert_eq!(visit("shop.test"), "ok 2");
    firewall.reload(&config.replace("ops@", "web@"));
    firewall.line("using the saved certificate");
    assert_eq!(visit("shop.test"), "ok 2");
}
