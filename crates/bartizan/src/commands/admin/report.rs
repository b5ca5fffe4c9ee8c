use std::io;

use bartizan_store::{Group, Time};

use super::{StoreArgs, say, write_json};

#[derive(clap::Args)]
pub struct Args {
    /// From this long ago (2h, 7d), or from a date or time in UTC [default: all that is stored]
    #[arg(long, value_name = "TIME")]
    since: Option<Time>,
    /// The first N groups
    #[arg(long, value_name = "N", default_value_t = 100)]
    limit: usize,
    /// Write each group as a line of JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    store: StoreArgs,
}

pub async fn run(args: Args) -> anyhow::Result<()> {
    let since = args.since.unwrap_or_default();
    let report = args.store.open()?.report(since, u32::MAX, args.limit).await?;
    if args.json {
        return report.groups.iter().try_for_each(|group| write_json(&mut io::stdout(), group));
    }
    let likely = report.groups.iter().filter(|group| group.likely_false_alarm).count();
    say(format!("Requests that monitor mode would have blocked: {}", report.requests))?;
    say(format!(
        "Groups shown: {}, of which {likely} look like false alarms",
        report.groups.len()
    ))?;
    report.groups.iter().try_for_each(print)
}

fn print(group: &Group) -> anyhow::Result<()> {
    let Group { site, rule, requests, clients, ordinary_clients, accepted, rejected, .. } = group;
    let hint = if group.likely_false_alarm { "Likely a false alarm" } else { "May be an attack" };
    say("")?;
    say(format!("{hint}: {rule} (site {site})"))?;
    say(format!(
        "  requests {requests}, clients {clients} ({ordinary_clients} not probing), \
         application accepted {accepted} and rejected {rejected}"
    ))?;
    let Some(example) = &group.example else { return Ok(()) };
    let widened = if rule.routes.is_empty() { " --every-route" } else { "" };
    say(format!("  example: {:.160}", example.evidence))?;
    say(format!("  if harmless: bartizan exclusions add {}{widened}", example.id))
}
