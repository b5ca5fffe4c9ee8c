//! The study's figures, and the report made of them.

use serde::Serialize;

use super::csic::OneClass;
use super::paper::{Paper, Url};
use super::share::Share;
use super::sites::{Poisoned, Site};
use crate::report::Report;
use crate::report::chart::Chart;

#[derive(Serialize)]
pub(super) struct Figures {
    pub paper: Paper,
    pub one_class: OneClass,
    /// The blog and the hosts, if the data folder holds them, and then all pooled.
    pub sites: Vec<Site>,
}

pub(super) fn write(figures: &Figures) -> anyhow::Result<Report> {
    let Figures { paper, one_class, sites } = figures;
    let mut report = Report::new("profiles", "An HMM and an SVM for each endpoint", figures)?;
    report.heading("Detection on CSIC 2010");
    report.paragraph(
        "The SVMs learn from five sevenths of all three files and are tested on the rest. Repeated \
         rows, and a GET with its POST twin, are on one side of that split and of every fold. A \
         URL's only one or two normal requests are therefore always learned and never tested. The \
         profile learns from normalTrafficTraining alone, without labels, and is tested on the \
         other two files; there a request is positive if the detector or the profile objects.",
    );
    let row = |name: &str, shares: [Share; 2]| cells(name, shares);
    report.table(
        &["Method", "Detected", "False alarms"],
        [
            ["The paper, as published", "95.8%", "2.32%"].map(String::from).to_vec(),
            row("Its HMM and SVM, here", [paper.detected, paper.false_alarms]),
            row(
                "The same, each distinct row once",
                [paper.distinct_detected, paper.distinct_false_alarms],
            ),
            row("Profile", [one_class.detected, one_class.false_alarms]),
            row(
                "Profile, on normal rows that training lacks",
                [one_class.detected, one_class.false_alarms_on_new_rows],
            ),
            row(
                "Profile, learned with 2% of attacks",
                [one_class.detected_when_poisoned, one_class.false_alarms_when_poisoned],
            ),
        ],
    );
    report.paragraph(&format!(
        "The detector alone finds {} anomalous rows.",
        one_class.detector_alone
    ));
    kernels(paper, &mut report)?;
    if !sites.is_empty() {
        real_sites(sites, &mut report);
    }
    Ok(report)
}

fn kernels(paper: &Paper, report: &mut Report) -> anyhow::Result<()> {
    report.heading("Kernels, and the HMM");
    report.paragraph("Accuracy on the test rows of each URL that takes parameters. Each column has its own grid search.");
    let columns = |url: &Url| [url.rbf, url.polynomial, url.sigmoid, url.rbf_without_hmm];
    let mut all = [Share::default(); 4];
    for url in &paper.urls {
        all.iter_mut().zip(columns(url)).for_each(|(sum, share)| *sum += share);
    }
    let rows = paper.urls.iter().map(|url| cells(&url.path, columns(url)));
    report.table(
        &["URL", "RBF", "Polynomial", "Sigmoid", "RBF without the HMM"],
        rows.chain([cells("All", all)]),
    );
    report.heading("The grid");
    let caption = "Cross-validated accuracy of the RBF kernel over those URLs, in percent";
    let cells = || paper.grid.iter().flatten().copied();
    let (worst, best) = (cells().fold(1.0, f64::min), cells().fold(0.0, f64::max));
    let labels =
        [paper.gammas.map(f64::from), paper.penalties].map(|axis| axis.map(|at| at.to_string()));
    let chart = Chart::heat_map(["gamma", "C"], [&labels[0], &labels[1]], |row, column| {
        let accuracy = paper.grid[row][column];
        (format!("{:.2}", 100.0 * accuracy), (accuracy - worst) / (best - worst).max(1e-9))
    });
    report.chart(caption, chart?);
    Ok(())
}

fn real_sites(sites: &[Site], report: &mut Report) {
    report.heading("Real sites, without labels");
    report.paragraph(
        "Each profile learns from 70% of a site's requests: the first of the blog's log, and a \
         random share of each host's. The figures are of the remaining requests that the detector \
         passed and the site served. Tampering changes one parameter of a request to a ready \
         endpoint, and only the profile is asked about it. A look-alike is a value of an \
         enumeration with one character changed for another of its kind.",
    );
    let kinds = ["Wrong type", "Outside an enumeration", "Tenfold length", "Look-alike"];
    let rows = sites.iter().map(|site| {
        cells(&site.name, [site.anomalies, site.on_ready_endpoints].into_iter().chain(site.caught))
    });
    report.table(&[&["Site", "Anomalies", "On ready endpoints"], &kinds[..]].concat(), rows);
    report.paragraph(
        "Ordinary requests that are blocked without enforcing, because a value has a character that \
         its field never held and reads as an injection. The last column takes all of a site's \
         requests, and learns from them as they come.",
    );
    let rows = sites.iter().map(|it| cells(&it.name, [it.blocked, it.blocked_while_learning]));
    report.table(&["Site", "Blocked", "Blocked while learning"], rows);
    let mut poisoned = |attacks: &str, figures: fn(&Site) -> &Poisoned| {
        report.paragraph(&format!("The same when 2% of what is learned is {attacks}:"));
        let rows = sites.iter().map(|site| {
            cells(&site.name, [figures(site).anomalies].into_iter().chain(figures(site).caught))
        });
        report.table(&[&["Site", "Anomalies"], &kinds[..]].concat(), rows);
    };
    poisoned("tampered copies of requests, which pass the detector", |site| &site.with_tampering);
    poisoned("such copies without their originals", |site| &site.with_tampering_alone);
    poisoned("requests with a payload from train/httpparams, if the data has it", |site| {
        &site.with_payloads
    });
}

fn cells(name: &str, shares: impl IntoIterator<Item = Share>) -> Vec<String> {
    [name.to_owned()].into_iter().chain(shares.into_iter().map(|share| share.to_string())).collect()
}
