use std::io::{self, Write};

use bartizan_proxy::Server;

use super::Outcome;
use super::serve::CommonArgs;

pub fn run(args: CommonArgs) -> anyhow::Result<Outcome> {
    let server = Server::start_demo(args.setup()?)?;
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

Ctrl-C stops it. To guard your own site: bartizan serve --upstream http://127.0.0.1:3000
"#
    )?;
    server.run(|| Err("the demo does not reload".to_owned()));
    Ok(Outcome::NothingFound)
}
