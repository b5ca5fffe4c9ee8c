//! Pictures for a report, as inline SVG.

use std::ops::Range;

use bartizan_ml::metrics::Confusion;
use plotters::coord::Shift;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

const SIZE: (u32, u32) = (480, 320);
pub(crate) const FONT: (&str, u32) = ("sans-serif", 16);
/// Okabe and Ito's colours, which readers who are colour-blind can tell apart.
pub(crate) const COLOURS: [RGBColor; 5] = [
    RGBColor(0, 114, 178),
    RGBColor(213, 94, 0),
    RGBColor(0, 158, 115),
    RGBColor(204, 121, 167),
    RGBColor(230, 159, 0),
];

pub(crate) struct Chart {
    pub(super) svg: String,
}

impl Chart {
    /// A line through each named series of points. `axes` names x and y.
    pub fn lines(axes: [&str; 2], series: &[(&str, Vec<(f64, f64)>)]) -> anyhow::Result<Self> {
        let points = || series.iter().flat_map(|(_, points)| points);
        let (xs, ys) =
            (extent(points().map(|point| point.0)), extent(points().map(|point| point.1)));
        Self::draw(|area| {
            let plot = below_legend(area, series.iter().map(|(name, _)| *name))?;
            let mut builder = ChartBuilder::on(&plot);
            let mut chart = builder
                .margin(12)
                .x_label_area_size(42)
                .y_label_area_size(64)
                .build_cartesian_2d(xs, ys)?;
            let number = |value: &f64| ((value * 1e4).round() / 1e4).to_string();
            let mut mesh = chart.configure_mesh();
            mesh.x_desc(axes[0])
                .y_desc(axes[1])
                .label_style(FONT)
                .x_label_formatter(&number)
                .y_label_formatter(&number);
            mesh.max_light_lines(0)
                .bold_line_style(BLACK.mix(0.1))
                .x_labels(8)
                .y_labels(6)
                .draw()?;
            for ((_, points), colour) in series.iter().zip(COLOURS.into_iter().cycle()) {
                chart
                    .draw_series(LineSeries::new(points.iter().copied(), colour.stroke_width(2)))?;
            }
            Ok(())
        })
    }

    /// A grid of counts, each shaded by its share of its true class.
    pub fn confusion(confusion: &Confusion) -> anyhow::Result<Self> {
        Self::heat_map(["predicted", "true"], [confusion.labels(); 2], |row, column| {
            let counts = &confusion.matrix()[row];
            let total = counts.iter().sum::<u64>().max(1);
            (counts[column].to_string(), counts[column] as f64 / total as f64)
        })
    }

    /// `cell` gives the text for a row and a column, and its shade from 0 to 1.
    pub(crate) fn heat_map(
        axes: [&str; 2],
        [columns, rows]: [&[String]; 2],
        cell: impl Fn(usize, usize) -> (String, f64),
    ) -> anyhow::Result<Self> {
        let (left, top) = (110, 50);
        let width = (SIZE.0 as i32 - left) / columns.len() as i32;
        let height = (SIZE.1 as i32 - top) / rows.len() as i32;
        let centred =
            |colour| TextStyle::from(FONT).color(colour).pos(Pos::new(HPos::Center, VPos::Center));
        let xs = || (left..).step_by(width as usize).zip(columns);
        Self::draw(|area| {
            area.draw_text(axes[0], &centred(&BLACK), ((left + SIZE.0 as i32) / 2, 12))?;
            area.draw_text(axes[1], &centred(&BLACK), (left / 2, top - 14))?;
            for (x, label) in xs() {
                area.draw_text(label, &centred(&BLACK), (x + width / 2, top - 14))?;
            }
            for (row, (y, label)) in (top..).step_by(height as usize).zip(rows).enumerate() {
                area.draw_text(label, &centred(&BLACK), (left / 2, y + height / 2))?;
                for (column, (x, _)) in xs().enumerate() {
                    let (text, share) = cell(row, column);
                    let shade = COLOURS[0].mix(0.06 + 0.94 * share).filled();
                    area.draw(&Rectangle::new([(x, y), (x + width - 2, y + height - 2)], shade))?;
                    let colour = centred(if share > 0.6 { &WHITE } else { &BLACK });
                    area.draw_text(&text, &colour, (x + width / 2, y + height / 2))?;
                }
            }
            Ok(())
        })
    }

    pub(crate) fn draw(
        paint: impl FnOnce(&DrawingArea<SVGBackend<'_>, Shift>) -> anyhow::Result<()>,
    ) -> anyhow::Result<Self> {
        let mut svg = String::new();
        paint(&SVGBackend::with_string(&mut svg, SIZE).into_drawing_area())?;
        Ok(Self { svg })
    }
}

/// Draws a legend in rows at the top of `area`, where it covers no data, and gives what is left for the plot.
pub(crate) fn below_legend<'a, 'n>(
    area: &DrawingArea<SVGBackend<'a>, Shift>,
    names: impl IntoIterator<Item = &'n str>,
) -> anyhow::Result<DrawingArea<SVGBackend<'a>, Shift>> {
    const LEFT: i32 = 12;
    const ROW: i32 = 22;
    let (mut x, mut y) = (LEFT, 8);
    for (name, colour) in names.into_iter().zip(COLOURS.into_iter().cycle()) {
        // The browser picks the font, so a letter's width is a generous guess.
        let width = 32 + 7 * name.chars().count() as i32;
        if x > LEFT && x + width > SIZE.0 as i32 {
            (x, y) = (LEFT, y + ROW);
        }
        area.draw(&Rectangle::new([(x, y), (x + 14, y + 14)], colour.filled()))?;
        area.draw_text(name, &FONT.into(), (x + 20, y + 2))?;
        x += width;
    }
    Ok(area.split_vertically(y + ROW).1)
}

/// From just below the lowest value to just above the highest.
fn extent(values: impl Iterator<Item = f64>) -> Range<f64> {
    let bounds = values.map(|value| (value, value)).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)));
    let (low, high) = bounds.unwrap_or((0.0, 1.0));
    let margin = ((high - low) * 0.03).max(1e-4);
    low - margin..high + margin
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_legend_stands_above_every_line() {
        let names = ["the first long name", "the second long name", "the third long name"];
        let series = names.map(|name| (name, vec![(0.0, 0.0), (1.0, 1.0)]));
        let svg = Chart::lines(["x", "y"], &series).unwrap().svg;
        let values = |tag: &str, attribute: &str| {
            let tags = svg.lines().filter(|line| line.starts_with(tag));
            Vec::from_iter(tags.filter_map(|line| line.split(attribute).nth(1)?.split('"').next()))
        };
        let keys =
            Vec::from_iter(values("<rect", " y=\"").iter().map(|y| y.parse::<i32>().unwrap()));
        let points = values("<polyline", "points=\"").join(" ");
        let ys = points.split_whitespace().map(|point| point.split_once(',').unwrap().1);
        let top = ys.map(|y| y.parse::<i32>().unwrap()).min().unwrap();
        assert!(keys.len() == 3 && keys[0] < keys[2] && keys[2] + 14 < top, "{keys:?} {top}");
    }
}
