use std::fs;
use std::path::Path;

use bartizan_config::{Config, ConfigError};

fn parse(toml: &str) -> Result<Config, ConfigError> {
    Config::parse(toml, Path::new("b.toml"))
}

fn load(bytes: &[u8]) -> Result<Config, ConfigError> {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, bytes).unwrap();
    Config::load(file.path())
}

#[test]
fn errors_name_the_line_and_the_fix() {
    for (toml, line, fix) in [
        ("\nmode = 'blok'", 2, "`block` or `monitor`"),
        ("\n\nupstrem = 'x'", 3, "`upstream`"),
        ("upstream = 'http://a/b'", 1, "no path"),
        ("[limits]\nbody = 'big'", 2, "10 MB"),
        ("[timeouts]\nclient = 30", 2, "30s"),
        ("allow = [\n'10.0.0.1',\n'office']", 3, "10.0.0.0/8"),
        ("[[exclude]]\nroute = 'posts'", 2, "\"/posts\""),
        ("[[exclude]]\nclass = 'sql'", 2, "sqli"),
        ("[[exclude]]\nfield = 'args:q'", 2, "query"),
        ("\n[[exclude]]\nmethod = 'POST'", 2, "every attack"),
        ("[[site]]\nhost = 'a'\n[[site]]\nhost = 'A'", 3, "same host"),
        ("[[site]]\nhost = 'http://a'", 2, "without a scheme"),
        ("\nlisten_tls = '443'", 2, "[[certificate]]"),
        ("[[exclude]]\nroute = '/posts/<int:id>/'", 2, "{name}"),
        ("[[deny]]\nroute = '/posts/:id'", 2, "{name}"),
        ("[[deny]]\nroute = '/a'\n[[deny]]\nname = 'b'", 3, "every request"),
        ("[[deny]]\nroute = '/a'\nunless.clints = '::1'", 3, "`clients`"),
        ("[[deny]]\nroute = '/a'\nunless = {}", 3, "switch its rule off"),
        ("[[deny]]\nroute = '/a'\nuser_agent.has = 'b'", 3, "`contains`"),
        ("[[deny]]\n\nquery.id.pattern = '('", 3, "unclosed group"),
        ("[[deny]]\nclients = 'country:Germany'", 2, "country:DE"),
        ("[alerts]\ndigest = false\nlearn = true", 3, "above the first [table]"),
        ("\n[exclude]\nroute = '/a'", 2, "[[double brackets]]"),
        ("server_limits.memory = 128", 1, "128 MiB"),
        ("[[deny]]\nuser_agent.contains = ['Bot', '']", 2, "every value"),
        ("learn = 'yes'", 1, "true or false"),
        ("listen = 84800", 1, "127.0.0.1:8480"),
        ("admin_hosts = 'waf.example:8481'", 1, "port"),
    ] {
        let error = parse(toml).unwrap_err().to_string();
        assert!(error.starts_with(&format!("b.toml, line {line}:")), "{error}");
        assert!(error.contains(fix), "{error}");
    }
}

#[test]
fn no_error_repeats_a_secret() {
    for toml in [
        "[alerts.email]\npassword = 424242",
        "[alerts.email]\npassword = 424242x",
        "[alerts.email]\npasswd = '424242'",
        "[alerts]\nemail = 'smtp://waf:424242@mail.example'",
        "alerts = 'https://ops.example/hooks/424242'",
        "[alerts]\nwebhooks = [\n'https://ops.example/hooks?key=424242' x]",
        "databse = 'postgres://waf:424242@db.example/waf'",
    ] {
        let error = parse(toml).unwrap_err().to_string();
        assert!(!error.contains("424242"), "{error}");
    }
}

#[test]
fn a_port_may_be_a_number() {
    let config = parse("listen = [80, '0.0.0.0:81']\nadmin = 82").unwrap();
    let all = config.listen.iter().chain(&config.admin).map(|address| address.0.to_string());
    assert_eq!(Vec::from_iter(all), ["127.0.0.1:80", "0.0.0.0:81", "127.0.0.1:82"]);
}

#[test]
fn relative_paths_start_from_the_files_folder() {
    let toml = "profile = 'site.profile'\ndatabase = 'sqlite:waf.db'\ndata_dir = '/data'";
    let config = Config::parse(toml, Path::new("/etc/waf/b.toml")).unwrap();
    assert_eq!(config.data_dir(), Path::new("/data"));
    assert_eq!(config.profile.unwrap(), Path::new("/etc/waf/site.profile"));
    assert_eq!(config.database.unwrap(), "sqlite:/etc/waf/waf.db");
}

#[test]
fn a_file_saved_on_windows_reads_the_same_or_names_the_cause() {
    let text = "\u{feff}[[site]]\r\nhost = 'a'\r\nname = 'café'\r\n";
    let utf16 = Vec::from_iter(text.encode_utf16().flat_map(u16::to_le_bytes));
    for bytes in [text.as_bytes(), &utf16] {
        assert_eq!(&*load(bytes).unwrap().policy().sites[1].name, "café");
    }
    let error = load(b"[[site]]\r\npath = '/caf\xe9'").unwrap_err().to_string();
    assert!(error.contains("line 2: this is not UTF-8"), "{error}");
}

#[test]
fn the_annotated_file_is_valid_as_it_is_and_with_every_line_in_use() {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../packaging/bartizan.toml");
    let text = fs::read_to_string(path).unwrap();
    parse(&text).unwrap();
    let in_use = text.replace("\n# ", "\n");
    parse(&in_use).unwrap();

    // The error for an unknown key lists all that there are.
    let error = parse("no_such_key = 1").unwrap_err().to_string();
    let keys = error.split_once("expected one of").unwrap().1.split('`').skip(1).step_by(2);
    let missing = Vec::from_iter(keys.filter(|key| !in_use.contains(key)));
    assert_eq!(missing, ["upstreams"], "only an alias is left out");
}
