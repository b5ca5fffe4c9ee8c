//! The matrix product and the few vector loops under every layer.
//!
//! These networks' weights fit in the second-level cache, so the product reads them where they lie. A general library
//! would first pack them, which costs more than multiplying one short sample.

use pulp::{Arch, Simd, WithSimd};

/// A product reads up to this many values past the end of a row of `b`, and discards them, since a
/// masked load is slow.
pub(crate) const SLACK: usize = 16;

/// Rows of a matrix: its values from the first that matters, and the distance from one row to the next.
pub(crate) type Strided<'a> = (&'a [f32], usize);
pub(crate) type StridedMut<'a> = (&'a mut [f32], usize);

/// `c += a · b`, where `[m, k, n]` says that `a` is m × k and `b` is k × n.
pub(crate) fn multiply_add(
    c: StridedMut<'_>,
    a: Strided<'_>,
    b: Strided<'_>,
    [m, k, n]: [usize; 3],
) {
    Arch::new().dispatch(Product::<false> { c, a, b, m, k, n });
}

/// `c += aᵀ · b`, where `a` is k × m and `b` is k × n.
pub(crate) fn transposed_multiply_add(
    c: StridedMut<'_>,
    a: Strided<'_>,
    b: Strided<'_>,
    [m, k, n]: [usize; 3],
) {
    // Both operands are walked down their columns, so only a slab of their rows stays in the nearest cache.
    const SLAB: usize = 96;
    for first in (0..k).step_by(SLAB) {
        let (a, b) = ((&a.0[first * a.1..], a.1), (&b.0[first * b.1..], b.1));
        Arch::new().dispatch(Product::<true> {
            c: (&mut *c.0, c.1),
            a,
            b,
            m,
            k: SLAB.min(k - first),
            n,
        });
    }
}

/// A nonzero value of a sparse row, and its column.
pub(crate) type Entry = (u32, f32);

/// `c += a · b` for a sparse `a`. Each of `rows` gives its entries, and what to subtract from their columns, with
/// wrapping. The rows of `c` are as long as those of `b`, and may overlap.
pub(crate) fn sparse_multiply_add<'a>(
    c: StridedMut<'_>,
    rows: impl Iterator<Item = (&'a [Entry], u32)>,
    b: Strided<'_>,
) {
    Arch::new().dispatch(SparseProduct { c, rows, b });
}

struct SparseProduct<'a, Rows> {
    c: StridedMut<'a>,
    rows: Rows,
    b: Strided<'a>,
}

impl<'a, Rows: Iterator<Item = (&'a [Entry], u32)>> WithSimd for SparseProduct<'_, Rows> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let ((c, stride), (b, n)) = (self.c, self.b);
        for (index, row) in self.rows.enumerate() {
            let (mut vectors, rest) = S::as_mut_simd_f32s(&mut c[index * stride..][..n]);
            let mut b = b;
            while !vectors.is_empty() {
                let done = match vectors.len() {
                    12.. => sparse_panel::<S, 12>(simd, vectors, row, (b, n)),
                    6.. => sparse_panel::<S, 6>(simd, vectors, row, (b, n)),
                    4.. => sparse_panel::<S, 4>(simd, vectors, row, (b, n)),
                    _ => sparse_panel::<S, 1>(simd, vectors, row, (b, n)),
                };
                (vectors, b) =
                    (&mut vectors[done..], &b[done * size_of::<S::f32s>() / size_of::<f32>()..]);
            }
            for &(column, value) in row
                .0
                .iter()
                .take_while(|_| !n.is_multiple_of(size_of::<S::f32s>() / size_of::<f32>()))
            {
                add_scaled(
                    rest,
                    value,
                    &b[column.wrapping_sub(row.1) as usize * n..][..rest.len()],
                );
            }
        }
    }
}

/// Sums the first vectors of one row in registers, and returns how many.
#[inline(always)]
fn sparse_panel<S: Simd, const VECTORS: usize>(
    simd: S,
    c: &mut [S::f32s],
    (entries, first): (&[Entry], u32),
    (b, stride): Strided<'_>,
) -> usize {
    let width = VECTORS * size_of::<S::f32s>() / size_of::<f32>();
    let mut sums: [_; VECTORS] = *c.first_chunk().expect("the row is long enough");
    for &(column, value) in entries {
        let (b_row, _) =
            S::as_simd_f32s(&b[column.wrapping_sub(first) as usize * stride..][..width]);
        let factor = simd.splat_f32s(value);
        for j in 0..VECTORS {
            sums[j] = simd.mul_add_e_f32s(factor, b_row[j], sums[j]);
        }
    }
    c[..VECTORS].copy_from_slice(&sums);
    VECTORS
}

/// Runs `work`, which must be marked `#[inline(always)]`, compiled for the widest vectors that this processor has.
#[inline(always)]
pub(crate) fn vectorised<T>(work: impl FnOnce() -> T) -> T {
    Arch::new().dispatch(work)
}

#[inline(always)]
pub(crate) fn add_scaled(target: &mut [f32], scale: f32, source: &[f32]) {
    debug_assert_eq!(target.len(), source.len());
    for (target, source) in target.iter_mut().zip(source) {
        *target += scale * source;
    }
}

pub(crate) fn dot(a: &[f32], b: &[f32]) -> f32 {
    Arch::new().dispatch(Dot(a, b))
}

struct Dot<'a>(&'a [f32], &'a [f32]);

impl WithSimd for Dot<'_> {
    type Output = f32;

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> f32 {
        let ((a, a_rest), (b, b_rest)) = (S::as_simd_f32s(self.0), S::as_simd_f32s(self.1));
        let mut sums =
            simd.mul_f32s(simd.partial_load_f32s(a_rest), simd.partial_load_f32s(b_rest));
        for (a, b) in a.iter().zip(b) {
            sums = simd.mul_add_e_f32s(*a, *b, sums);
        }
        simd.reduce_sum_f32s(sums)
    }
}

struct Product<'a, const TRANSPOSED: bool> {
    c: StridedMut<'a>,
    a: Strided<'a>,
    b: Strided<'a>,
    m: usize,
    k: usize,
    n: usize,
}

impl<const TRANSPOSED: bool> WithSimd for Product<'_, TRANSPOSED> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(mut self, simd: S) {
        let lanes = size_of::<S::f32s>() / size_of::<f32>();
        let widest = if S::REGISTER_COUNT >= 32 { 4 } else { 2 };
        let mut col = 0;
        while col < self.n {
            let width = (self.n - col).min(widest * lanes);
            // Each arm knows how many of its vectors are whole, so only a ragged last one is masked.
            let ragged = width % lanes;
            match (width.div_ceil(lanes), ragged) {
                (1, 0) => self.panel::<S, 1>(simd, col, lanes),
                (1, _) => self.panel::<S, 1>(simd, col, ragged),
                (2, 0) => self.panel::<S, 2>(simd, col, 2 * lanes),
                (2, _) => self.panel::<S, 2>(simd, col, lanes + ragged),
                (3, 0) => self.panel::<S, 3>(simd, col, 3 * lanes),
                (3, _) => self.panel::<S, 3>(simd, col, 2 * lanes + ragged),
                (_, 0) => self.panel::<S, 4>(simd, col, 4 * lanes),
                (_, _) => self.panel::<S, 4>(simd, col, 3 * lanes + ragged),
            }
            col += width;
        }
    }
}

impl<const TRANSPOSED: bool> Product<'_, TRANSPOSED> {
    #[inline(always)]
    fn panel<S: Simd, const VECTORS: usize>(&mut self, simd: S, col: usize, width: usize) {
        let mut row = 0;
        while row < self.m {
            row += match self.m - row {
                1 => self.tile::<S, 1, VECTORS>(simd, row, col, width),
                2 => self.tile::<S, 2, VECTORS>(simd, row, col, width),
                3 => self.tile::<S, 3, VECTORS>(simd, row, col, width),
                4 | 5 | 7 | 8 => self.tile::<S, 4, VECTORS>(simd, row, col, width),
                _ => self.tile::<S, 6, VECTORS>(simd, row, col, width),
            };
        }
    }

    /// Sums one tile of the product in registers, and returns its height.
    #[inline(always)]
    fn tile<S: Simd, const ROWS: usize, const VECTORS: usize>(
        &mut self,
        simd: S,
        row: usize,
        col: usize,
        width: usize,
    ) -> usize {
        let lanes = size_of::<S::f32s>() / size_of::<f32>();
        let ((a, a_stride), (b, b_stride), k) = (self.a, self.b, self.k);
        let mut a_rows = [a; ROWS];
        if !TRANSPOSED {
            for (i, a_row) in a_rows.iter_mut().enumerate() {
                *a_row = &a[(row + i) * a_stride..][..k];
            }
        }
        let mut sums = [[simd.splat_f32s(0.0); VECTORS]; ROWS];
        for p in 0..k {
            let (b_row, _) = S::as_simd_f32s(&b[p * b_stride + col..][..VECTORS * lanes]);
            let a_column = if TRANSPOSED { &a[p * a_stride + row..][..ROWS] } else { a };

            for i in 0..ROWS {
                let factor = simd.splat_f32s(if TRANSPOSED { a_column[i] } else { a_rows[i][p] });
                for j in 0..VECTORS {
                    sums[i][j] = simd.mul_add_e_f32s(factor, b_row[j], sums[i][j]);
                }
            }
        }
        for (i, sums) in sums.into_iter().enumerate() {
            let c_row = &mut self.c.0[(row + i) * self.c.1 + col..][..width];
            for (j, sum) in sums.into_iter().enumerate() {
                let target = &mut c_row[j * lanes..];
                let total = simd.add_f32s(load(simd, target), sum);
                match S::as_mut_simd_f32s(target) {
                    ([whole, ..], _) => *whole = total,
                    (_, part) => simd.partial_store_f32s(part, total),
                }
            }
        }
        ROWS
    }
}

#[inline(always)]
fn load<S: Simd>(simd: S, values: &[f32]) -> S::f32s {
    match S::as_simd_f32s(values) {
        ([whole, ..], _) => *whole,
        (_, part) => simd.partial_load_f32s(part),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn products_match_the_definition_at_every_edge() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..200 {
            let [m, k, n] = [rng.usize(1..20), rng.usize(1..120), rng.usize(1..90)];
            let mut random =
                |count| (0..count).map(|_| f32::from(rng.i8(-4..5))).collect::<Vec<_>>();
            let (a, b, start) = (random(m * k), random(k * n + SLACK), random(m * n));
            let expected = |a_at: &dyn Fn(usize, usize) -> f32| -> Vec<f32> {
                let cell = |i, j| (0..k).map(|p| a_at(i, p) * b[p * n + j]).sum::<f32>();
                (0..m * n).map(|at| start[at] + cell(at / n, at % n)).collect()
            };
            let (mut plain, mut portable, mut transposed) =
                (start.clone(), start.clone(), start.clone());
            multiply_add((&mut plain, n), (&a, k), (&b, n), [m, k, n]);
            Arch::Scalar.dispatch(Product::<false> {
                c: (&mut portable, n),
                a: (&a, k),
                b: (&b, n),
                m,
                k,
                n,
            });
            transposed_multiply_add((&mut transposed, n), (&a, m), (&b, n), [m, k, n]);
            assert_eq!(plain, expected(&|i, p| a[i * k + p]));
            assert_eq!(portable, plain);
            assert_eq!(transposed, expected(&|i, p| a[p * m + i]));
        }
    }
}
