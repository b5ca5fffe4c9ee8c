use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use super::paper::Paper;
use crate::report::chart::{COLOURS, Chart, FONT, SIZE};

/// The grid, with each cell shaded by where it lies between the worst and the best.
pub(super) fn draw(Paper { grid, penalties, gammas, .. }: &Paper) -> anyhow::Result<Chart> {
    let (left, top) = (70, 50);
    let width = (SIZE.0 as i32 - left) / gammas.len() as i32;
    let height = (SIZE.1 as i32 - top) / penalties.len() as i32;
    let cells = || grid.iter().flatten().copied();
    let (worst, best) = (cells().fold(1.0, f64::min), cells().fold(0.0, f64::max));
    let ink =
        |colour| TextStyle::from(FONT).color(colour).pos(Pos::new(HPos::Center, VPos::Center));
    let columns = || (left..).step_by(width as usize);
    Chart::draw(|area| {
        area.draw_text("gamma", &ink(&BLACK), ((left + SIZE.0 as i32) / 2, 12))?;
        area.draw_text("C", &ink(&BLACK), (left / 2, top - 14))?;
        for (x, gamma) in columns().zip(gammas) {
            area.draw_text(&gamma.to_string(), &ink(&BLACK), (x + width / 2, top - 14))?;
        }
        for ((y, penalty), row) in (top..).step_by(height as usize).zip(penalties).zip(grid) {
            area.draw_text(&penalty.to_string(), &ink(&BLACK), (left / 2, y + height / 2))?;
            for (x, accuracy) in columns().zip(row) {
                let share = (accuracy - worst) / (best - worst).max(1e-9);
                let shade = COLOURS[0].mix(0.06 + 0.94 * share).filled();
                area.draw(&Rectangle::new([(x, y), (x + width - 2, y + height - 2)], shade))?;
                let (text, colour) =
                    (format!("{:.2}", 100.0 * accuracy), if share > 0.6 { &WHITE } else { &BLACK });
                area.draw_text(&text, &ink(colour), (x + width / 2, y + height / 2))?;
            }
        }
        Ok(())
    })
}
