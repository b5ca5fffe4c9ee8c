use std::io;
use std::net::IpAddr;

use bartizan_corpus::CurlRequest;
use bartizan_event::{Detail, Event, Outcome as EventOutcome, printable};
use bartizan_policy::ScoredField;
use bartizan_server::{DryRun, Explanation};
use bartizan_store::{Error, Store};

use super::admin::{block_on, say, write_json};
use super::{Outcome, serve};

#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    /// A curl command in quotes, a URL, or - to read either from standard input
    #[arg(value_name = "COMMAND|URL", required_unless_present = "value")]
    request: Option<String>,
    /// One value, as if it were the parameter of GET /?q=
    #[arg(long, value_name = "TEXT", conflicts_with = "request", allow_hyphen_values = true)]
    value: Option<String>,
    /// The address that the request comes from
    #[arg(long, value_name = "ADDRESS", default_value = "192.0.2.1")]
    client: IpAddr,
    /// Write one JSON object
    #[arg(long)]
    json: bool,
    #[command(flatten, next_help_heading = "As for serve")]
    serve: serve::Args,
}

pub fn run(args: Args) -> anyhow::Result<Outcome> {
    let text = match (args.request, args.value) {
        (Some(dash), _) if dash == "-" => io::read_to_string(io::stdin())?,
        (Some(text), _) => text,
        (None, value) => {
            let value = value.unwrap_or_default();
            format!("/?q={}", String::from_iter(form_urlencoded::byte_serialize(value.as_bytes())))
        }
    };
    let (CurlRequest { request, is_tls }, setup) =
        (CurlRequest::parse(&text)?, args.serve.setup()?);
    let explanation = block_on(async {
        let config = &setup.config;
        let has_store = match Store::existing(config.database.as_deref(), &config.data_dir()) {
            Err(Error::Missing(_)) => false,
            store => store.map(|_| true)?,
        };
        let dry_run = DryRun::new(setup)?;
        if has_store {
            dry_run.read_store().await?;
        }
        Ok(dry_run.explain(&request, is_tls, args.client).await)
    })?;
    match args.json {
        true => write_json(&mut io::stdout(), &explanation)?,
        false => print(&explanation)?,
    }
    let is_found = explanation.events.iter().any(|event| event.outcome != EventOutcome::Noted);
    Ok(if is_found { Outcome::Found } else { Outcome::NothingFound })
}

fn print(
    Explanation { site, threshold, status, events, fields }: &Explanation,
) -> anyhow::Result<()> {
    say(format!("On the site {site}, a score from {threshold:.2} is an attack."))?;
    for field in fields.iter().filter(|field| !field.is_name || field.class.is_some()) {
        let ScoredField { field, is_name, text, decoding, score, class, excluded_by } = field;
        let (class, field) = (class.map_or("", |class| class.as_str()), printable(field, 60));
        let role = if *is_name { "(its name) " } else { "" };
        say(format!("  {score:.2} {class:9} {field:24} {role}{}", printable(text, 160)))?;
        if !decoding.is_empty() {
            say(format!("{:17}decoded from {}", "", decoding.join(", ")))?;
        }
        excluded_by.iter().try_for_each(|origin| say(format!("{:17}excluded by {origin}", "")))?;
    }
    events.iter().try_for_each(|event| say(sentence(event)))?;
    say(match status {
        Some(status) => {
            format!("Verdict: Bartizan answers {status}, and the application sees nothing.")
        }
        None => "Verdict: it passes.".to_owned(),
    })
}

fn sentence(event: &Event) -> String {
    let start = match event.outcome {
        EventOutcome::Monitored => "Only recorded, in monitor mode",
        EventOutcome::Noted => "Only noted",
        EventOutcome::Blocked | EventOutcome::Failed => "Blocked",
    };
    let cause = match &event.detail {
        Detail::Finding(finding) => {
            format!("{} in {}: {}", finding.class, finding.field, finding.evidence)
        }
        Detail::Message(message) => message.clone(),
    };
    let rule = event.rule.as_ref().map_or(String::new(), |rule| format!(" by the rule {rule}"));
    format!("{start}{rule} ({}): {cause}", event.reason.as_str())
}
