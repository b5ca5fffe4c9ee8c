//! A bar chart of shares.

use plotters::prelude::*;

use crate::report::chart::{COLOURS, Chart, FONT, below_legend};

/// For each named group, one bar of each of the `series`.
pub(super) fn bars<const N: usize>(
    series: [&str; N],
    groups: &[(String, [Option<f64>; N])],
) -> anyhow::Result<Chart> {
    Chart::draw(|area| {
        let plot = below_legend(area, series)?;
        let mut builder = ChartBuilder::on(&plot);
        builder.margin(12).x_label_area_size(28).y_label_area_size(56);
        let mut chart = builder.build_cartesian_2d(-0.5..groups.len() as f64 - 0.5, 0.0..100.0)?;
        let group =
            |x: &f64| groups.get(x.round() as usize).map_or("", |(name, _)| name).to_owned();
        let percent = |y: &f64| format!("{y:.0}%");
        let mut mesh = chart.configure_mesh();
        mesh.disable_x_mesh().max_light_lines(0).bold_line_style(BLACK.mix(0.1)).label_style(FONT);
        mesh.x_labels(groups.len()).x_label_formatter(&group);
        mesh.y_labels(6).y_label_formatter(&percent).draw()?;
        let width = 0.8 / N as f64;
        for (index, colour) in COLOURS.into_iter().take(N).enumerate() {
            let bars = groups.iter().enumerate().filter_map(|(at, (_, shares))| {
                let left = at as f64 - 0.4 + width * index as f64;
                let corners = [(left, 0.0), (left + width, 100.0 * shares[index]?)];
                Some(Rectangle::new(corners, colour.filled()))
            });
            chart.draw_series(bars)?;
        }
        Ok(())
    })
}
