//! Sequential minimal optimisation, choosing each pair by its second-order gain (Fan, Chen and Lin, 2005).

use std::rc::Rc;

const TOLERANCE: f64 = 1e-3;
/// Stands in for a curvature that is not positive, as the sigmoid kernel's can be.
const FLAT: f64 = 1e-12;
const CACHE_BYTES: usize = 256 << 20;

/// Each point's signed multiplier, and the bias. `kernel_row` compares one point with all.
pub(super) fn solve(
    positive: &[bool],
    diagonal: &[f32],
    penalty: f64,
    kernel_row: impl Fn(usize) -> Vec<f32>,
) -> (Vec<f64>, f64) {
    let count = positive.len();
    let mut cache = Cache::new(count);
    let ceiling = |index: usize| if positive[index] { penalty } else { 0.0 };
    let floor = |index: usize| if positive[index] { 0.0 } else { -penalty };
    let mut signed = vec![0.0; count];
    // Each label less the decision without its bias.
    let mut residuals: Vec<f64> =
        positive.iter().map(|&positive| if positive { 1.0 } else { -1.0 }).collect();
    let mut bias = residuals.first().copied().unwrap_or(0.0);
    for _ in 0..(100 * count).max(100_000) {
        let can_rise = (0..count).filter(|&index| signed[index] < ceiling(index));
        let Some(up) = can_rise.max_by(|&a, &b| residuals[a].total_cmp(&residuals[b])) else {
            break;
        };
        let up_row = cache.row(up, &kernel_row);
        let (mut lowest, mut best) = (f64::INFINITY, (0.0, up, 0.0));
        for down in (0..count).filter(|&index| signed[index] > floor(index)) {
            lowest = lowest.min(residuals[down]);
            let gap = (residuals[up] - residuals[down]).max(0.0);
            let step =
                gap / f64::from(diagonal[up] + diagonal[down] - 2.0 * up_row[down]).max(FLAT);
            if gap * step > best.0 {
                best = (gap * step, down, step);
            }
        }
        if lowest.is_finite() {
            bias = (residuals[up] + lowest) / 2.0;
        }
        if residuals[up] - lowest < TOLERANCE {
            break;
        }
        let (_, down, step) = best;
        let step = step.min(ceiling(up) - signed[up]).min(signed[down] - floor(down));
        signed[up] = (signed[up] + step).min(ceiling(up));
        signed[down] = (signed[down] - step).max(floor(down));
        let down_row = cache.row(down, &kernel_row);
        for ((residual, up), down) in residuals.iter_mut().zip(up_row.iter()).zip(down_row.iter()) {
            *residual -= step * f64::from(up - down);
        }
    }
    (signed, bias)
}

/// Rows of the kernel matrix. When it is full, the row unused for longest goes.
struct Cache {
    /// With the time of each one's last use.
    rows: Vec<Option<(u64, Rc<[f32]>)>>,
    room: usize,
    clock: u64,
}

impl Cache {
    fn new(count: usize) -> Self {
        Self {
            rows: vec![None; count],
            room: (CACHE_BYTES / size_of::<f32>() / count.max(1)).max(2),
            clock: 0,
        }
    }

    fn row(&mut self, index: usize, compute: impl Fn(usize) -> Vec<f32>) -> Rc<[f32]> {
        self.clock += 1;
        if self.rows[index].is_none() {
            if self.room > 0 {
                self.room -= 1;
            } else {
                let held = self.rows.iter_mut().filter(|row| row.is_some());
                held.min_by_key(|row| row.as_ref().map(|(used, _)| *used)).map(Option::take);
            }
        }
        let (used, row) = self.rows[index].get_or_insert_with(|| (0, compute(index).into()));
        *used = self.clock;
        Rc::clone(row)
    }
}
