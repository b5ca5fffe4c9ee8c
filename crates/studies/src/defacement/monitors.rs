//! The older monitors that the paper reviews. Each compares a page with its last good version.

use std::collections::HashSet;

use bartizan_pages::Page;

pub const NAMES: [&str; 4] = ["Checksum", "Diff", "DOM structure", "2-gram cosine, adaptive"];
/// The share of lines, and of element paths, that may differ.
const TOLERATED: f64 = 0.3;

/// A version, as the monitors see it.
pub struct Sample<'a> {
    html: &'a str,
    lines: HashSet<&'a str>,
    structure: HashSet<u32>,
    bigrams: Vec<f32>,
}

impl<'a> Sample<'a> {
    pub fn new(html: &'a str, page: &Page) -> Self {
        let mut bigrams = vec![0.0; 1 << 16];
        html.as_bytes()
            .windows(2)
            .for_each(|pair| bigrams[usize::from(pair[0]) << 8 | usize::from(pair[1])] += 1.0);
        Self {
            html,
            lines: html.lines().collect(),
            structure: page.skeleton().iter().copied().collect(),
            bigrams,
        }
    }

    fn cosine_distance(&self, other: &Self) -> f64 {
        let dot = |a: &[f32], b: &[f32]| {
            a.iter().zip(b).map(|(a, b)| f64::from(*a) * f64::from(*b)).sum::<f64>()
        };
        let (a, b) = (&self.bigrams, &other.bigrams);
        1.0 - dot(a, b) / (dot(a, a) * dot(b, b)).sqrt().max(1.0)
    }
}

pub struct Monitors<'a> {
    last: Sample<'a>,
    /// The cosine distances between the good versions so far.
    distances: Vec<f64>,
}

impl<'a> Monitors<'a> {
    pub fn new(first: Sample<'a>) -> Self {
        Self { last: first, distances: Vec::new() }
    }

    /// Whether each monitor raises an alarm, in the order of [`NAMES`].
    pub fn alarms(&self, new: &Sample<'_>) -> [bool; 4] {
        let recent = &self.distances[self.distances.len().saturating_sub(10)..];
        let mean = |values: &mut dyn Iterator<Item = f64>| {
            values.sum::<f64>() / recent.len().max(1) as f64
        };
        let usual = mean(&mut recent.iter().copied());
        let spread = mean(&mut recent.iter().map(|distance| (distance - usual).powi(2))).sqrt();
        [
            self.last.html != new.html,
            differing(&self.last.lines, &new.lines) > TOLERATED,
            differing(&self.last.structure, &new.structure) > TOLERATED,
            self.last.cosine_distance(new) > (usual + 3.0 * spread).max(0.001),
        ]
    }

    pub fn learn(&mut self, new: Sample<'a>) {
        self.distances.push(self.last.cosine_distance(&new));
        self.last = new;
    }
}

fn differing<T: Eq + std::hash::Hash>(a: &HashSet<T>, b: &HashSet<T>) -> f64 {
    a.symmetric_difference(b).count() as f64 / (a.len() + b.len()).max(1) as f64
}
