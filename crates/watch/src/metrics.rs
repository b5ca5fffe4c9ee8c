//! How many pages are in each state, and how stale the stalest is, as of each scrape.

use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use bartizan_pages::State;
use bartizan_store::Time;
use prometheus_client::collector::Collector;
use prometheus_client::encoding::DescriptorEncoder;
use prometheus_client::metrics::MetricType;
use prometheus_client::registry::Registry;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpListener;

/// Each watched page's state, once it has one, and when a page last came.
type Pages = HashMap<String, (Option<State>, Time)>;

#[derive(Clone, Debug, Default)]
pub(crate) struct Metrics(Arc<Mutex<Pages>>);

impl Metrics {
    pub fn pages(&self) -> MutexGuard<'_, Pages> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Collector for Metrics {
    fn encode(&self, mut out: DescriptorEncoder<'_>) -> fmt::Result {
        let (pages, now) = (self.pages(), Time::now());
        let stalest = pages.values().map(|(_, seen)| now.since(*seen)).max().unwrap_or_default();
        let help = "The longest that any watched page has gone unseen.";
        out.encode_descriptor("watch_staleness_seconds", help, None, MetricType::Gauge)?
            .encode_gauge(&stalest.as_secs_f64())?;
        let help = "Watched pages, by state.";
        let mut counts = out.encode_descriptor("watch_pages", help, None, MetricType::Gauge)?;
        for state in State::ALL {
            let count = pages.values().filter(|(found, _)| *found == Some(state)).count() as i64;
            counts.encode_family(&[("state", state.as_str())])?.encode_gauge(&count)?;
        }
        Ok(())
    }
}

/// Scrapes are few, so they are answered one at a time.
pub(crate) async fn serve(listener: TcpListener, registry: Registry) {
    const HEAD: &str = "HTTP/1.1 200 OK\r\nConnection: close\r\n\
        Content-Type: application/openmetrics-text; version=1.0.0; charset=utf-8\r\n\r\n";
    const PATIENCE: Duration = Duration::from_secs(2);
    loop {
        let Ok((mut client, _)) = listener.accept().await else {
            tokio::time::sleep(PATIENCE).await;
            continue;
        };
        let answer = async {
            let mut text = HEAD.to_owned();
            if client.read(&mut [0; 8192]).await? > 0 {
                _ = prometheus_client::encoding::text::encode(&mut text, &registry);
            }
            client.write_all(text.as_bytes()).await
        };
        _ = tokio::time::timeout(PATIENCE, answer).await;
    }
}
