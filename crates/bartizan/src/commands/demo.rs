mod history;
mod learned;

use std::io::{self, Write};

use anyhow::Context;
use bartizan_dashboard::Token;
use bartizan_policy::Policy;
use bartizan_proxy::Server;
use bartizan_store::Store;

use super::Outcome;
use super::admin::block_on;
use super::serve::CommonArgs;

pub fn run(args: CommonArgs) -> anyhow::Result<Outcome> {
    // Its sample events must never mix with a real site's.
    let (mut setup, scratch) = (args.setup()?, tempfile::tempdir()?);
    let data_dir = setup.config.data_dir.get_or_insert(scratch.path().to_owned()).clone();
    if setup.config.database.is_none()
        && Store::locate(None, &data_dir)?.is_some_and(|file| !file.exists())
    {
        let policy = Policy::new(setup.detector.clone());
        block_on(async {
            let store = Store::new(None, &data_dir)?;
            let profile = learned::profile(&policy);
            store.offer_profile("sample traffic", &profile.to_bytes()).await?;
            history::invent(&policy.with_profile(Some(profile.into())), &store).await?;
            learned::pages(&store).await?;
            store.close().await;
            Ok(())
        })?;
    }
    let server = Server::start_demo(setup, bartizan_dashboard::new)?;
    let admin = server.admin_address().context("the admin address is not open")?;
    let dashboard = Token::of(&data_dir)?.link(admin);
    let url = format!("http://{}", server.address());
    writeln!(
        io::stdout(),
        r#"
Bartizan now guards a small bookshop. Open {url} or try these in another terminal.

A customer gets through (200):
  curl -I {url}/search -G --data-urlencode "q=O'Reilly books on SQL"

Attacks do not (403), and each is explained below:
  curl {url}/search -G --data-urlencode "q=' OR 1=1 -- "
  curl '{url}/download?file=../../../etc/passwd'
  curl {url}/reviews -H 'Content-Type: application/json' -d '{{"review": "<script>alert(1)</script>"}}'

The dashboard shows them, after a month of sample traffic:
  {dashboard}

Ctrl-C stops it. To guard your own site: bartizan serve --upstream http://127.0.0.1:3000
"#
    )?;
    server.run(|| Err("the demo does not reload".to_owned()));
    Ok(Outcome::NothingFound)
}
