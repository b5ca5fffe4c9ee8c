use std::net::SocketAddr;
use std::sync::Arc;

use bartizan_alerts::{Alerter, Channels};
use bartizan_server::serve_metrics;
use bartizan_store::Store;
use bartizan_values::Period;
use bartizan_watch::{Ledger, PageUrl, Report, Settings, Watcher};
use tokio::signal::unix::{SignalKind, signal};

use super::judge::{CommonArgs, page, period};
use super::model::Model;
use super::show;
use crate::commands::Outcome;
use crate::commands::admin::StoreArgs;

#[derive(clap::Args)]
pub struct Args {
    /// The addresses of pages, or saved pages
    #[arg(value_name = "URL", required_unless_present = "sitemap", value_parser = page)]
    pages: Vec<PageUrl>,
    /// Also watch the pages of this sitemap, or of this list of addresses; may be repeated
    #[arg(long, value_name = "URL|FILE", value_parser = page)]
    sitemap: Vec<PageUrl>,
    /// Check each page once and exit, with status 1 if any is defaced, tampered or unreachable
    #[arg(long)]
    once: bool,
    /// The time between two checks of a page [default: 1m]
    #[arg(long, value_name = "TIME", value_parser = period, conflicts_with = "once")]
    interval: Option<Period>,
    /// How long a page must be unreachable before that is an alert [default: 2m]
    #[arg(long, value_name = "TIME", value_parser = period)]
    unreachable_after: Option<Period>,
    /// Serve metrics at this address
    #[arg(long, value_name = "ADDR", conflicts_with = "once")]
    metrics: Option<SocketAddr>,
    #[command(flatten)]
    common: CommonArgs,
    #[command(flatten)]
    store: StoreArgs,
}

pub async fn run(args: Args) -> anyhow::Result<Outcome> {
    let (config, usual) = (args.store.config()?, args.common.settings());
    let settings = Settings {
        pages: args.pages,
        sitemaps: args.sitemap,
        is_ad_hoc: true,
        interval: args.interval.unwrap_or(usual.interval),
        unreachable_after: args.unreachable_after.unwrap_or(usual.unreachable_after),
        ..usual
    };
    let model = Model::load(args.common.model.as_deref())?.for_watching()?;
    let store = Store::new(config.database.as_deref(), &config.data_dir())?;
    // A database that cannot be used is one error, and not one for each page.
    store.page("").await?;
    let warn = |text| eprintln!("bartizan: {text}");
    let alerter = Alerter::start(Channels::new(&config.alerts)?, Some(store.clone()), warn);
    let ledger = Ledger::new(store.clone(), alerter.clone(), model, &settings);
    let watcher = Watcher::new(settings, ledger)?;
    let outcome = if args.once {
        once(&watcher, args.common.json).await
    } else {
        keep_watching(watcher, args.metrics, args.common.json).await
    };
    alerter.flush().await;
    store.close().await;
    outcome
}

async fn once(watcher: &Arc<Watcher>, json: bool) -> anyhow::Result<Outcome> {
    let (reports, errors): (Vec<_>, Vec<_>) =
        watcher.once().await.into_iter().partition(Result::is_ok);
    let reports: Vec<_> = reports.into_iter().flatten().collect();
    reports.iter().try_for_each(|report| print(report, json))?;
    for error in errors.into_iter().filter_map(Result::err) {
        let bartizan_watch::Error::PartOfSitemap { .. } = error else { return Err(error.into()) };
        eprintln!("bartizan: {}", bartizan_event::printable(&error.to_string(), 2500));
    }
    Ok(if reports.iter().all(|report| report.state.is_good()) {
        Outcome::NothingFound
    } else {
        Outcome::Found
    })
}

async fn keep_watching(
    watcher: Arc<Watcher>,
    metrics: Option<SocketAddr>,
    json: bool,
) -> anyhow::Result<Outcome> {
    let metrics = metrics.map(|address| serve_metrics(address, &watcher)).transpose()?;
    if let Some((_, address)) = &metrics {
        eprintln!("Metrics are at http://{address}/metrics");
    }
    let (failed, mut failure) = tokio::sync::mpsc::channel(1);
    let tell = move |checked: bartizan_watch::Result<Report>| match checked {
        Ok(report) => drop(print(&report, json).map_err(|error| failed.try_send(error))),
        Err(error) => {
            eprintln!("bartizan: {}", bartizan_event::printable(&error.to_string(), 2500))
        }
    };
    let mut terminated = signal(SignalKind::terminate())?;
    tokio::select! {
        () = watcher.run(tell) => {}
        Some(error) = failure.recv() => return Err(error),
        _ = tokio::signal::ctrl_c() => {}
        _ = terminated.recv() => {}
    }
    Ok(Outcome::NothingFound)
}

pub fn print(report: &Report, json: bool) -> anyhow::Result<()> {
    if json {
        return show::json(report);
    }
    let shield = match &report.shield {
        Some(shield) => {
            let copy = if shield.has_copy { "" } else { ", no copy" };
            format!("  [shielded{copy}{}]", if shield.visited { "" } else { ", no visitor yet" })
        }
        None => String::new(),
    };
    let subject = format!("{}  {}{shield}", report.time, report.url);
    show::verdict(report.state, &subject, report.reason.as_deref(), &report.passages)?;
    show::changes(&report.changes)
}
