//! Sequential minimal optimisation, choosing each pair by its second-order gain (Fan, Chen and Lin, 2005).

use std::rc::Rc;

use super::{Kernel, Point};
use crate::kernel::vectorised;

const TOLERANCE: f64 = 1e-3;
/// Stands in for a curvature that is not positive, as the sigmoid kernel's can be.
const FLAT: f32 = 1e-12;
const CACHE_BYTES: usize = 256 << 20;

/// The state of one optimisation. It can go on under higher penalties from where it stopped.
pub(super) struct Solution<'a> {
    positive: &'a [bool],
    /// Each point's multiplier, negative for the negative class.
    pub signed: Vec<f64>,
    pub bias: f64,
    /// Each label less the decision without its bias.
    residuals: Vec<f64>,
}

impl<'a> Solution<'a> {
    pub fn new(positive: &'a [bool]) -> Self {
        let residuals: Vec<f64> = positive.iter().map(|&positive| sign(positive)).collect();
        Self { positive, signed: vec![0.0; positive.len()], bias: 0.0, residuals }
    }

    /// A point whose penalty is zero takes no part, but its [`decision`](Self::decision) is kept.
    pub fn solve<P: Point>(&mut self, gram: &mut Gram<'_, P>, penalty: impl Fn(usize) -> f64) {
        let Self { positive, signed, bias, residuals } = self;
        let count = positive.len();
        let bounds = (0..count).map(|index| penalty(index) * sign(positive[index]));
        let (ceiling, floor): (Vec<f64>, Vec<f64>) =
            bounds.map(|bound| (bound.max(0.0), bound.min(0.0))).unzip();
        for _ in 0..(100 * count).max(100_000) {
            let (up, bottom) = extremes(residuals, signed, &ceiling, &floor);
            let (Some(up), Some(bottom)) = (up, bottom) else {
                *bias = up.or(bottom).map_or(0.0, |only| residuals[only]);
                break;
            };
            *bias = (residuals[up] + residuals[bottom]) / 2.0;
            if residuals[up] - residuals[bottom] < TOLERANCE {
                break;
            }
            let up_row = gram.row(up);
            let down = partner(up, &up_row, &gram.diagonal, residuals, signed, &floor);
            let curvature = gram.diagonal[up] + gram.diagonal[down] - 2.0 * up_row[down];
            let step = (residuals[up] - residuals[down]) / f64::from(curvature.max(FLAT));
            let step = step.min(ceiling[up] - signed[up]).min(signed[down] - floor[down]);
            signed[up] = (signed[up] + step).min(ceiling[up]);
            signed[down] = (signed[down] - step).max(floor[down]);
            let down_row = gram.row(down);
            vectorised(
                #[inline(always)]
                || {
                    for ((residual, &up), &down) in
                        residuals.iter_mut().zip(&*up_row).zip(&*down_row)
                    {
                        *residual -= step * (f64::from(up) - f64::from(down));
                    }
                },
            );
        }
    }

    pub fn decision(&self, index: usize) -> f64 {
        sign(self.positive[index]) - self.residuals[index] + self.bias
    }
}

fn sign(positive: bool) -> f64 {
    if positive { 1.0 } else { -1.0 }
}

/// The highest residual whose multiplier can rise, and the lowest whose multiplier can fall.
fn extremes(
    residuals: &[f64],
    signed: &[f64],
    ceiling: &[f64],
    floor: &[f64],
) -> (Option<usize>, Option<usize>) {
    vectorised(
        #[inline(always)]
        || {
            let count = residuals.len();
            let (signed, ceiling, floor) = (&signed[..count], &ceiling[..count], &floor[..count]);
            let (mut up, mut bottom) = (i64::MIN, i64::MIN);
            for index in 0..count {
                let residual = residuals[index] as f32;
                up = up.max(rank(residual, index, signed[index] < ceiling[index]));
                bottom = bottom.max(rank(-residual, index, signed[index] > floor[index]));
            }
            let index = |rank: i64| (rank != i64::MIN).then_some(rank as u32 as usize);
            (index(up), index(bottom))
        },
    )
}

/// The point that gains most from a step with `up`.
fn partner(
    up: usize,
    row: &[f32],
    diagonal: &[f32],
    residuals: &[f64],
    signed: &[f64],
    floor: &[f64],
) -> usize {
    vectorised(
        #[inline(always)]
        || {
            let count = residuals.len();
            let (row, diagonal) = (&row[..count], &diagonal[..count]);
            let (signed, floor) = (&signed[..count], &floor[..count]);
            let (top, own, mut best) = (residuals[up], diagonal[up], i64::MIN);
            for index in 0..count {
                let gap = (top - residuals[index]) as f32;
                let gain = gap * gap.abs() / (own + diagonal[index] - 2.0 * row[index]).max(FLAT);
                best = best.max(rank(gain, index, signed[index] > floor[index]));
            }
            best as u32 as usize
        },
    )
}

/// An integer that sorts as `value` does and ends in `index`: a maximum of integers vectorises,
/// and a search for the place of the largest float does not.
#[inline(always)]
fn rank(value: f32, index: usize, is_eligible: bool) -> i64 {
    let bits = value.to_bits() as i32;
    let ordered = bits ^ ((bits >> 31) & i32::MAX);
    if is_eligible { i64::from(ordered) << 32 | index as i64 } else { i64::MIN }
}

/// Rows of the kernel matrix, computed when asked for. When it is full, the row unused for longest goes.
pub(super) struct Gram<'a, P> {
    points: &'a [P],
    kernel: Kernel,
    pub squared_norms: Vec<f32>,
    diagonal: Vec<f32>,
    /// With the time of each one's last use.
    rows: Vec<Option<(u64, Rc<[f32]>)>>,
    room: usize,
    clock: u64,
}

impl<'a, P: Point> Gram<'a, P> {
    pub fn new(points: &'a [P], kernel: Kernel) -> Self {
        let squared_norms: Vec<f32> = points.iter().map(Point::squared_norm).collect();
        Self {
            points,
            kernel,
            diagonal: squared_norms.iter().map(|&norm| kernel.of(norm, norm, norm)).collect(),
            squared_norms,
            rows: vec![None; points.len()],
            room: (CACHE_BYTES / size_of::<f32>() / points.len().max(1)).max(2),
            clock: 0,
        }
    }

    fn row(&mut self, index: usize) -> Rc<[f32]> {
        self.clock += 1;
        if self.rows[index].is_none() {
            if self.room > 0 {
                self.room -= 1;
            } else {
                let held = self.rows.iter_mut().filter(|row| row.is_some());
                held.min_by_key(|row| row.as_ref().map(|(used, _)| *used)).map(Option::take);
            }
        }
        let (used, row) = self.rows[index].get_or_insert_with(|| {
            (0, self.kernel.row(&self.points[index], self.points, &self.squared_norms).into())
        });
        *used = self.clock;
        Rc::clone(row)
    }
}
