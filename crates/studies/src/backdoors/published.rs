//! The paper's figures, as percentages.

/// Table 2: C-ACC and ASR, by data set, then model, then trigger.
pub(super) const ATTACKS: [[[(f64, f64); 5]; 3]; 2] = [
    [
        [(98.24, 98.9), (94.83, 10.51), (98.43, 98.22), (96.71, 87.56), (97.41, 95.23)],
        [(98.73, 99.93), (98.80, 2.11), (98.67, 98.07), (98.49, 93.45), (98.01, 98.09)],
        [(98.62, 97.25), (98.59, 99.06), (98.80, 28.86), (98.66, 96.35), (98.82, 2.99)],
    ],
    [
        [(96.70, 99.65), (97.03, 7.39), (91.65, 99.59), (96.06, 87.15), (97.06, 95.65)],
        [(97.35, 100.0), (96.58, 3.90), (88.32, 99.40), (97.57, 90.45), (96.58, 98.44)],
        [(97.98, 99.97), (98.05, 100.0), (98.01, 4.95), (98.05, 93.37), (98.01, 6.57)],
    ],
];

/// Table 3: the fall in ASR under naive-FT and CF-FT, by model, then trigger. `None` where the attack failed.
pub(super) const FALLS: [[Option<[f64; 2]>; 5]; 3] = [
    [Some([77.70, 91.75]), None, Some([49.40, 92.12]), Some([59.52, 77.99]), Some([33.55, 78.02])],
    [Some([86.79, 89.65]), None, Some([67.86, 88.63]), Some([54.46, 79.84]), Some([33.47, 84.67])],
    [Some([2.1, 9.61]), Some([0.2, 0.44]), None, Some([10.90, 27.68]), None],
];

/// The mean fall in ASR under both repairs, by model.
pub(super) const MODEL_FALLS: [f64; 3] = [70.0, 73.17, 8.49];

/// Table 8: ASR after naive-FT from inside the domain and outside, then CF-FT likewise, in the order of [`ATTACKS`].
/// `None` where the attack failed.
#[expect(clippy::approx_constant, reason = "6.28 is a percentage")]
#[rustfmt::skip]
pub(super) const REPAIRS: [[[Option<[f64; 4]>; 5]; 3]; 2] = [
    [
        [Some([24.47, 9.23, 8.95, 3.16]), None, Some([17.43, 73.57, 4.45, 4.21]), Some([13.04, 15.81, 5.16, 3.65]), Some([16.89, 58.34, 11.99, 2.26])],
        [Some([16.65, 8.73, 6.28, 4.93]), None, Some([21.6, 89.19, 9.54, 14.37]), Some([6.1, 7.74, 7.41, 1.85]), Some([1.52, 76.95, 23.42, 9.5])],
        [Some([91.63, 95.01, 61.64, 96.32]), Some([98.67, 98.67, 97.62, 98.78]), None, Some([85.35, 94.48, 76.77, 93.51]), None],
    ],
    [
        [Some([31.23, 21.55, 4.7, 13.49]), None, Some([58.2, 48.84, 10.5, 8.0]), Some([38.21, 44.3, 14.38, 14.28]), Some([86.35, 86.0, 14.63, 40.81])],
        [Some([10.98, 16.34, 13.61, 16.44]), None, Some([4.73, 7.97, 7.36, 9.17]), Some([62.77, 73.34, 23.07, 16.12]), Some([89.91, 90.8, 8.89, 12.57])],
        [Some([99.46, 99.94, 98.79, 99.24]), Some([99.97, 100.0, 100.0, 99.97]), None, Some([91.56, 64.46, 43.38, 55.06]), None],
    ],
];

/// The fall in ASR with clean rows from inside the domain and outside, by data set.
pub(super) const DOMAIN_FALLS: [[f64; 2]; 2] = [[64.45, 52.92], [50.67, 49.48]];

/// For each percentage of clean rows, the fall in ASR and in C-ACC.
pub(super) const SIZE_FALLS: [(usize, [f64; 2]); 3] =
    [(1, [50.90, 2.31]), (5, [69.66, 1.79]), (10, [67.30, -0.39])];

/// Table 5: ASR and C-ACC by data set, under naive-FT, ORG, EMD and PLUS.
pub(super) const ABLATION: [[[f64; 2]; 4]; 2] = [
    [[35.76, 95.03], [37.31, 95.91], [59.77, 64.87], [28.48, 96.06]],
    [[61.22, 93.14], [35.71, 94.71], [95.46, 72.30], [30.96, 94.67]],
];

/// The best alpha for each model.
pub(super) const ALPHAS: [f64; 3] = [0.6, 0.3, 0.4];
