//! An HMM and an SVM for each endpoint of a site, and the profile that needs no labels.

mod csic;
mod heat_map;
mod page;
mod paper;
mod sites;
mod tampering;
mod traffic;

use std::fmt;
use std::ops::AddAssign;

use serde::Serialize;

use crate::Settings;
use crate::report::Report;
use csic::Csic;
use sites::Site;
use tampering::Payload;

#[derive(Serialize)]
struct Figures {
    paper: paper::Paper,
    one_class: csic::OneClass,
    /// The blog and the hosts, if the data folder holds them, and then all pooled.
    sites: Vec<Site>,
}

pub fn run(settings: &Settings, announce: &(dyn Fn(&str) + Sync)) -> anyhow::Result<Report> {
    announce("Reading CSIC 2010");
    let csic = Csic::load(settings)?;
    announce("Training an HMM for each parameter, and searching each URL's grid");
    let paper = paper::run(&csic, settings.seed, settings.quick);
    announce("Learning CSIC without labels");
    let one_class = csic.one_class(settings.seed);
    drop(csic);
    page::write(&Figures { paper, one_class, sites: sites(settings, announce)? })
}

fn sites(settings: &Settings, announce: &dyn Fn(&str)) -> anyhow::Result<Vec<Site>> {
    let mut sites = Vec::new();
    let payloads = settings.find("train", "httpparams");
    let payloads = payloads.map_or(Ok(Vec::new()), |path| Payload::sample(path, settings.seed))?;
    if let Some(path) = settings.find("logs", "blog-access") {
        announce("Learning the blog");
        sites.push(sites::blog(&path, &payloads, settings.seed)?);
    }
    if let Some(path) = settings.find("train", "browsing") {
        announce("Learning the busiest hosts");
        let hosts = sites::hosts(&path, &payloads, settings.seed)?;
        let pooled = Site::pooled("the hosts", &hosts);
        let all = Site::pooled("the hosts and the blog", sites.iter().chain(&hosts));
        sites.extend(hosts.into_iter().chain([pooled, all]));
    }
    Ok(sites)
}

/// So many of so many.
#[derive(Clone, Copy, Default, Serialize)]
struct Share {
    count: usize,
    of: usize,
    rate: Option<f64>,
}

impl Share {
    fn of<T>(items: impl IntoIterator<Item = T>, counts: impl Fn(T) -> bool) -> Self {
        let mut share = Self::default();
        items
            .into_iter()
            .for_each(|item| share += Self { count: counts(item).into(), of: 1, rate: None });
        share
    }
}

impl AddAssign for Share {
    fn add_assign(&mut self, other: Self) {
        let (count, of) = (self.count + other.count, self.of + other.of);
        *self = Self { count, of, rate: (of > 0).then(|| count as f64 / of as f64) };
    }
}

impl fmt::Display for Share {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.rate {
            Some(rate) => write!(out, "{:.2}% of {}", 100.0 * rate, self.of),
            None => out.write_str("none"),
        }
    }
}
