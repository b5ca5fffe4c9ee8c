use std::io::{self, BufWriter, Write};

use bartizan_dashboard::{KINDS, csv_lines, kinds_named};
use bartizan_event::{Context, Event, Outcome, Time, printable};
use bartizan_policy::{Flagged, Proposal, typed_endpoint};
use bartizan_server::exclusions::{self, StoredExclusion};
use bartizan_store::{Filter, Store, Subnet};
use clap::builder::{PossibleValuesParser, TypedValueParser};

use super::{StoreArgs, place, say, write_json};

const PAGE: usize = 2000;
/// What a person is shown. An export has no limit.
const SCREENFUL: usize = 50;

#[derive(clap::Args)]
pub struct Args {
    /// One event, by the id on the block page or any text that holds it
    id: Option<String>,
    /// Only this client's or network's; an IPv6 address stands for its /64
    #[arg(long, value_name = "ADDRESS")]
    client: Option<Subnet>,
    /// Only this class of attack, or this other reason
    #[arg(long, ignore_case = true, value_parser = PossibleValuesParser::new(KINDS.iter().map(|kind| kind.0)))]
    class: Option<String>,
    /// Only blocked requests, those that monitor mode let through, or near misses and anomalies
    #[arg(long, value_delimiter = ',', value_parser = PossibleValuesParser::new(Outcome::STORED.map(Outcome::as_str))
        .try_map(|name| Outcome::named(&name).ok_or("no such outcome")))]
    outcome: Vec<Outcome>,
    /// Only this method and route, such as "GET /posts/{id}"
    #[arg(long)]
    endpoint: Option<String>,
    /// Only this site's
    #[arg(long, value_name = "NAME")]
    site: Option<String>,
    /// Only those that the rule of this name matched
    #[arg(long, value_name = "NAME")]
    rule: Option<String>,
    /// Only those that this stored exclusion covers
    #[arg(long, value_name = "ID")]
    exclusion: Option<String>,
    /// Only those with this in the path, the field or the evidence, or of a class that it names
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    search: Option<String>,
    /// From this long ago (2h, 7d), or from a date or time in UTC
    #[arg(long, value_name = "TIME")]
    since: Option<Time>,
    /// Up to this long ago, or to a date or time in UTC
    #[arg(long, value_name = "TIME")]
    until: Option<Time>,
    /// The newest N [default: 50, and all with --json or --csv]
    #[arg(long, value_name = "N")]
    limit: Option<usize>,
    /// Write each event as a line of JSON
    #[arg(long)]
    json: bool,
    /// Only count them
    #[arg(long, conflicts_with_all = ["id", "csv", "limit"])]
    count: bool,
    /// Write a table for a spreadsheet
    #[arg(long, conflicts_with = "json")]
    csv: bool,
    #[command(flatten)]
    store: StoreArgs,
}

pub async fn run(args: Args) -> anyhow::Result<()> {
    let Args {
        client, class, outcome, endpoint, site, rule, search, since, until, json, csv, ..
    } = args;
    let (store, mut out) = (args.store.open()?, BufWriter::new(io::stdout().lock()));
    let mut print = |events: &[Event], is_first: bool| -> anyhow::Result<()> {
        if csv {
            out.write_all(&csv_lines(events, is_first))?;
        } else if json {
            events.iter().try_for_each(|event| write_json(&mut out, event))?;
        } else {
            events.iter().try_for_each(|event| writeln!(out, "{}", line(event)))?;
        }
        Ok(out.flush()?)
    };
    if let Some(id) = &args.id {
        let event = place::event(&store, id).await?;
        return if json || csv { print(&[event], true) } else { explain(&event) };
    }

    let mut filter = Filter {
        client,
        endpoint: endpoint.as_deref().map(typed_endpoint),
        kind: class,
        outcomes: outcome,
        site,
        rule,
        text_kinds: kinds_named(search.as_deref().unwrap_or_default()),
        text: search,
        since,
        until,
        test: None,
    };
    if let Some(id) = &args.exclusion {
        let StoredExclusion { site, rule, .. } = store.exclusion(id).await?;
        filter =
            exclusions::narrowed(Filter { site: filter.site.clone().or(site), ..filter }, &rule)?;
    }
    if args.count {
        let count = store.count(&filter).await?;
        if count.events == 0 && !json {
            eprintln!("{}", why_none(&filter));
        }
        let text = format!("Events: {}, for {} requests", count.events, count.requests);
        return say(if json { serde_json::to_string(&count)? } else { text });
    }
    let most = args.limit.unwrap_or(if json || csv { usize::MAX } else { SCREENFUL });
    let (mut shown, mut from) = (0, None);
    while shown < most {
        let found = store.search(&filter, from.as_ref(), (most - shown).min(PAGE) as u32).await?;
        print(&found.events, from.is_none())?;
        shown += found.events.len();
        from = found.next;
        if from.is_none() {
            break;
        }
    }
    if shown == 0 && !json && !csv {
        eprintln!("There are no such events. {}", why_none(&filter));
    } else if from.is_some() && args.limit.is_none() {
        eprintln!("These are the newest {shown}. --limit shows more.");
    }
    Ok(())
}

fn why_none(filter: &Filter) -> &'static str {
    match filter.text.as_deref() {
        _ if filter.since.zip(filter.until).is_some_and(|(start, end)| start > end) => {
            "--since is later than --until."
        }
        Some(text) if text.parse::<Subnet>().is_ok() => "For a client's events, use --client.",
        Some(text) if !Store::ids_in(text).is_empty() => "For an id, leave out --search.",
        Some(_) => "Only the path, the field's name and the flagged span are searched.",
        None => "Requests that passed as harmless leave none.",
    }
}

fn explain(event: &Event) -> anyhow::Result<()> {
    let Context { before, after, decoding, .. } =
        event.finding().map(|it| *it.context.clone()).unwrap_or_default();
    let others = Flagged::of(event).skip(1).map(|it| format!("{} in {}", it.class, it.field));
    let has_margins = !before.is_empty() || !after.is_empty();
    let proposal = Proposal::fitting(event).is_some();
    say(line(event))?;
    for (name, text) in [
        ("site", Some(event.site.clone())),
        ("within", has_margins.then(|| format!("{before}{}{after}", event.evidence()))),
        ("decoded from", Some(decoding.join(", "))),
        ("also flagged", Some(Vec::from_iter(others).join(", "))),
        ("if harmless", proposal.then(|| format!("bartizan exclusions add {}", event.id))),
    ] {
        if let Some(text) = text.filter(|text| !text.is_empty()) {
            say(format!("  {name}: {text}"))?;
        }
    }
    Ok(())
}

pub fn line(event: &Event) -> String {
    let (Event { id, time, method, path, .. }, kind, evidence) =
        (event, event.kind(), event.evidence());
    let client = event.client.map(|client| client.to_string()).unwrap_or_default();
    let status = event.status.map(|status| format!(" {status}")).unwrap_or_default();
    let finding = match (event.finding(), event.requests) {
        (Some(it), _) => format!("{:.2} [{:.60}] {evidence:.160}", it.score, it.field),
        (None, 1) => evidence.to_owned(),
        (None, count) => format!("{count} more requests"),
    };
    let other_rule = event.rule.iter().filter(|rule| !finding.contains(*rule));
    let finding = String::from_iter(other_rule.map(|rule| format!("({rule:.80}) "))) + &finding;
    let (time, outcome) = (time.to_string(), event.outcome.as_str());
    let line = format!(
        "{time:.19}Z {id} {outcome:9} {client:15} {kind:9} {method} {path:.80}{status}  {finding}"
    );
    printable(&line, usize::MAX)
}
