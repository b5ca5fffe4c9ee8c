use bartizan_dashboard::{Range, Summary};
use bartizan_policy::typed_endpoint;
use bartizan_store::{Bar, Filter, Subnet};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use serde_json::json;

use super::{StoreArgs, say, write_json};

#[derive(clap::Args)]
pub struct Args {
    /// The period, which ends now
    #[arg(long, default_value = "day", value_parser = PossibleValuesParser::new(Range::ALL.map(|it| it.key()))
        .try_map(|key| Range::named(&key).ok_or("no such range")))]
    range: Range,
    /// Only this site's
    #[arg(long, value_name = "NAME")]
    site: Option<String>,
    /// Only this method and route, such as "GET /posts/{id}"
    #[arg(long)]
    endpoint: Option<String>,
    /// Only this client's or network's
    #[arg(long, value_name = "ADDRESS")]
    client: Option<Subnet>,
    /// Write one JSON object, which has the counts of each step too
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    store: StoreArgs,
}

pub async fn run(Args { range, site, endpoint, client, json, store }: Args) -> anyhow::Result<()> {
    let endpoint = endpoint.as_deref().map(typed_endpoint);
    let filter = Filter { site, endpoint, client, ..Filter::default() };
    let summary = Summary::of_range(&store.open()?, filter, range, true).await?;
    let (bars, rankings) = (summary.bars().await?, summary.rankings().await?);
    if json {
        return write_json(
            &mut std::io::stdout(),
            &json!({ "traffic": bars, "rankings": rankings }),
        );
    }
    let Bar { requests, blocked, monitored, noted, .. } = Bar::sum(&bars);
    if summary.is_tallied {
        say(format!("Requests: {requests}"))?;
    }
    say(format!("Blocked: {blocked}, would block: {monitored}, noted: {noted}"))?;
    for (subject, top) in rankings.iter().filter(|(_, top)| !top.is_empty()) {
        say(format!("By {subject}:"))?;
        top.iter().try_for_each(|(name, count)| say(format!("{count:>9}  {name}")))?;
    }
    Ok(())
}
