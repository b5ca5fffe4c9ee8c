use std::fs;
use std::path::Path;
use std::process::Command;

use super::browser::{Browser, is_root};
use super::program::{Program, folder, output_of, recipe};
use crate::rig::*;

const PASSWORD: &str = "k9$Tz'<w&Lq;2--x";
const POST: &str = r#"<!-- wp:paragraph --><p>Never trust <code>' OR 1=1 --</code> in a form.</p><!-- /wp:paragraph -->
<!-- wp:html --><script>if (window.never) { alert(document.cookie) }</script><!-- /wp:html -->"#;

#[test]
#[ignore = "outside suite: needs WordPress, MariaDB, PHP, nginx and Chromium"]
fn wordpress_works_and_an_attack_in_a_comment_is_blocked() {
    let folder = folder();
    let (front, back) = (free_port(), free_port());
    let site = format!("http://127.0.0.1:{front}");
    let _servers = install(folder.path(), &site, back);
    let config = format!(
        "upstream = '127.0.0.1:{back}'\ntrusted_proxies = '127.0.0.1'\npresets = 'wordpress'"
    );
    let firewall = Firewall::start(&[], &config);
    let _nginx = Program::nginx(
        folder.path(),
        &recipe("nginx-inline.conf", front, firewall.port, back),
        front,
    );
    let browser = Browser::start(&folder.path().join("profile"));

    browser.open(&format!("{site}/wp-login.php"));
    // The page moves the focus shortly after it loads, which would misdirect typing.
    browser.run("user_login.value = 'editor'; user_pass.value = arguments[0]", PASSWORD);
    browser.click("#wp-submit");
    browser.find("#wpadminbar");

    browser.open(&format!("{site}/wp-admin/media-new.php?browser-uploader"));
    let picture = folder.path().join("www/wp-admin/images/wordpress-logo.png");
    browser.fill("#async-upload", picture.to_str().unwrap());
    browser.click("#html-upload");
    browser.find("body.upload-php");
    browser.find(".attachment img[src*=wordpress-logo]");

    browser.open(&format!("{site}/wp-admin/post-new.php"));
    browser.find(".editor-post-title__input");
    let publish =
        "wp.data.dispatch('core/block-editor').resetBlocks(wp.blocks.parse(arguments[0]));
        wp.data.dispatch('core/editor').editPost({ title: 'Quoting in SQL', status: 'publish' });
        return wp.data.dispatch('core/editor').savePost()
            .then(() => wp.data.select('core/editor').getCurrentPost())";
    let saved = browser.run(publish, POST);
    assert_eq!(saved["status"], "publish");

    browser.open(&format!("{site}/?s=never+trust"));
    assert_eq!(browser.text(".wp-block-post-title"), "Quoting in SQL");

    let comment = |text: &str| {
        browser.open(saved["link"].as_str().unwrap());
        browser.fill("#comment", text);
        browser.run("document.querySelector(arguments[0]).click()", "#submit");
    };
    comment("Thanks! I'd select the 2nd option & drop the rest <3");
    assert!(browser.text(".wp-block-comment-content").contains("select the 2nd option"));
    assert!(!firewall.log().contains("\"action\""), "a false alarm");

    comment(&format!("Nice post {XSS}"));
    let event = firewall.event(&browser.text("#event"));
    assert_eq!(
        [&event["action"], &event["class"], &event["field"]],
        ["blocked", "xss", "body:comment"]
    );
}

/// A copy of Debian's WordPress, with its own database, served on `port`.
fn install(folder: &Path, site: &str, port: u16) -> [Program; 3] {
    let (here, database_port, php_port) = (folder.display(), free_port(), free_port());
    let shell =
        |script: &str| output_of(Command::new("sh").args(["-ec", script]).current_dir(folder));
    shell(
        "cp -rL /usr/share/wordpress www; cp -rL /var/lib/wordpress/wp-content/themes www/wp-content; mkdir db",
    );

    let mut database = Command::new("mariadbd");
    database.args(["--no-defaults", "--skip-grant-tables", "--bind-address=127.0.0.1"]);
    database.args(["--innodb-flush-log-at-trx-commit=0", "--innodb-log-file-size=8M"]);
    database.args([format!("--datadir={here}/db"), format!("--socket={here}/db.sock")]);
    database.arg(format!("--port={database_port}")).args(is_root().then_some("--user=root"));
    let database = Program::listening(&mut database, database_port);
    shell("mariadb --no-defaults --socket=db.sock -e 'CREATE DATABASE blog'");

    let config = format!(
        "<?php const DB_NAME = 'blog', DB_USER = 'root', DB_PASSWORD = '', DB_HOST = '127.0.0.1:{database_port}',
         WP_HOME = '{site}', WP_SITEURL = '{site}', DISABLE_WP_CRON = true;
         $table_prefix = 'wp_';
         require_once ABSPATH . 'wp-includes/plugin.php';
         add_filter('pre_http_request', fn() => new WP_Error('offline'));
         add_filter('pre_wp_mail', fn() => false);
         require_once ABSPATH . 'wp-settings.php';"
    );
    fs::write(folder.join("www/wp-config.php"), config).unwrap();
    let script = "define('WP_INSTALLING', true); require 'www/wp-load.php'; require 'www/wp-admin/includes/upgrade.php';
        wp_install('Blog', 'editor', 'editor@blog.test', true, '', addslashes($argv[1]));";
    output_of(Command::new("php").args(["-r", script, PASSWORD]).current_dir(folder));

    let pool = format!(
        "[global]\nerror_log = {here}/php.log\n[www]\nlisten = 127.0.0.1:{php_port}\npm = static\npm.max_children = 3"
    );
    fs::write(folder.join("php.conf"), pool).unwrap();
    let mut php = Command::new("sh");
    php.args(["-c", "exec /usr/sbin/php-fpm[0-9]* -F -R -y php.conf"]).current_dir(folder);
    let server = format!(
        "server {{ listen 127.0.0.1:{port}; root {here}/www; index index.php;
         location ~ \\.php$ {{ include /etc/nginx/fastcgi.conf; fastcgi_param HTTP_HOST $http_host;
         fastcgi_pass 127.0.0.1:{php_port}; }} }}"
    );
    [database, Program::listening(&mut php, php_port), Program::nginx(folder, &server, port)]
}
