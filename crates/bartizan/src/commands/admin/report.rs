use std::io;

use bartizan_event::Time;
use bartizan_policy::{Group, Proposal};
use bartizan_server::review::{Report, Scope, SuggestedPreset, report};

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
    let (since, sites) = (args.since.unwrap_or_default(), args.store.config()?.policy().sites);
    let scope = Scope { since, latest: u32::MAX, most_groups: args.limit, sites: &sites };
    let Report { groups, requests, excluded, left_out, presets } =
        report(&args.store.open()?, scope).await?;
    if args.json {
        return groups.iter().try_for_each(|group| write_json(&mut io::stdout(), group));
    }
    let likely = groups.iter().filter(|group| group.likely_false_alarm).count();
    say(format!(
        "Requests that monitor mode would have blocked: {requests}, of which {excluded} are now excluded"
    ))?;
    say(format!("Groups shown: {}, of which {likely} look like false alarms", groups.len()))?;
    for SuggestedPreset { site, preset } in presets {
        say(format!(
            "The traffic of site {site} suggests a preset: add `presets = \"{preset}\"` to the configuration"
        ))?;
    }
    groups.iter().try_for_each(print)?;
    if left_out > 0 {
        eprintln!("\nGroups left out: {left_out}. --limit shows more.");
    }
    Ok(())
}

fn print(group: &Group) -> anyhow::Result<()> {
    let Group { site, requests, clients, accepted, rejected, example, .. } = group;
    let (id, hint) = (
        &example.id,
        if group.likely_false_alarm { "Likely a false alarm" } else { "May be an attack" },
    );
    say("")?;
    say(match &group.rule {
        Some(rule) => format!("{hint}: {rule} (site {site})"),
        None => {
            let rule = example
                .rule
                .as_ref()
                .map(|name| format!(" by the rule {name}"))
                .unwrap_or_default();
            format!("No exclusion to propose: {}{rule} (site {site})", example.kind())
        }
    })?;
    say(format!(
        "  requests {requests}, clients {clients} ({}), application accepted {accepted} and rejected {rejected}",
        group.senders()
    ))?;
    say(format!("  example: {:.160}", example.evidence()))?;
    let Some(rule) = &group.rule else {
        let rule = String::from_iter(example.rule.iter().map(|name| flag("rule", name)));
        return say(format!(
            "  to see them: bartizan events --outcome monitored --class {}{}{rule}",
            example.kind(),
            flag("site", site)
        ));
    };
    if !group.opens.is_empty() {
        say(format!("  opens, among others: {}", group.opens.join(", ")))?;
    }
    let narrowest = Proposal::for_event(example).unwrap_or_default();
    say(format!("  if harmless: bartizan exclusions add {id}{}", flags(&narrowest, rule)))
}

/// Those that make `rule` of an event's narrowest exclusion.
fn flags(narrowest: &Proposal, rule: &Proposal) -> String {
    let parts = [
        ("method", &narrowest.methods, &rule.methods),
        ("route", &narrowest.routes, &rule.routes),
        ("field", &narrowest.fields, &rule.fields),
        ("class", &narrowest.classes, &rule.classes),
    ];
    let mut flags = String::new();
    for (name, _, values) in parts.into_iter().filter(|(_, own, wanted)| own != wanted) {
        if values.is_empty() && name != "method" {
            flags += &format!(" --every-{name}");
        }
        flags.extend(values.iter().map(|value| flag(name, value)));
    }
    flags
}

/// A client may have chosen the value, and the operator pastes it into a shell.
fn flag(name: &str, value: &str) -> String {
    format!(" --{name} '{}'", value.replace('\'', r"'\''"))
}
