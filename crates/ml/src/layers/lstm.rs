use super::Dense;
use super::activation::sigmoid;
use crate::kernel::{add_scaled, multiply_add, transposed_multiply_add, vectorised};
use crate::{Gradients, Layout, Matrix, Params};

/// One direction of a long short-term memory.
#[derive(Clone, Copy, Debug)]
pub struct Lstm {
    /// From the input and the previous output to the input, forget and output gates and the candidate, in that order.
    gates: Dense,
    units: usize,
    backwards: bool,
}

/// What a forward pass leaves for the backward pass. Rows are ordered by step, so that a step is one matrix product.
#[derive(Debug, Default)]
pub struct LstmState {
    longest_first: Vec<usize>,
    /// The rows of each step. Sequences that have ended drop off the end.
    steps: Layout,
    /// For each row here, its row in the caller's layout.
    sources: Vec<usize>,
    /// The input, then the previous step's output.
    joined: Matrix,
    gates: Matrix,
    cells: Matrix,
    squashed_cells: Matrix,
    d_joined: Matrix,
    d_cells: Matrix,
    d_outputs: Matrix,
}

impl Lstm {
    pub fn new(
        params: &mut Params,
        name: &str,
        inputs: usize,
        units: usize,
        backwards: bool,
    ) -> Self {
        let gates = Dense::new(params, name, inputs + units, 4 * units);
        // Starting by remembering lets gradients reach early steps.
        params.values_mut(gates.bias)[units..2 * units].fill(1.0);
        Self { gates, units, backwards }
    }

    /// Writes each position's output into `output`, which the caller has sized: a forward direction into the first
    /// columns, a backward one into the last.
    pub fn forward(
        &self,
        params: &Params,
        layout: &Layout,
        input: &Matrix,
        state: &mut LstmState,
        output: &mut Matrix,
    ) {
        let (inputs, units, rows) = (input.cols(), self.units, input.rows());
        state.order_by_step(layout, self.backwards);
        let LstmState { steps, sources, joined, gates, cells, squashed_cells, .. } = state;
        joined.reset(rows, inputs + units);
        for (row, &source) in joined.iter_rows_mut().zip(&*sources) {
            row[..inputs].copy_from_slice(input.row(source));
        }
        let weight = params.transposed(self.gates.weight);
        self.gates.start_from_bias(params, rows, gates);
        multiply_add(
            gates.at_mut(0, 0),
            joined.at(0, 0),
            weight.at(0, 0),
            [rows, inputs, 4 * units],
        );
        cells.reset(rows, units);
        squashed_cells.reshape(rows, units);
        let column = self.first_column(output);
        for (index, step) in steps.sequences().iter().enumerate() {
            if index > 0 {
                let (previous, shape) =
                    (joined.at(step.start, inputs), [step.len(), units, 4 * units]);
                multiply_add(gates.at_mut(step.start, 0), previous, weight.at(inputs, 0), shape);
            }
            let continuing = steps.sequences().get(index + 1).map_or(0, |next| next.len());
            vectorised(
                #[inline(always)]
                || {
                    for row in step.clone() {
                        advance(gates.row_mut(row), cells.row_mut(row));
                    }
                    let values = step.start * units..step.end * units;
                    squash(
                        &cells.values()[values.clone()],
                        &mut squashed_cells.values_mut()[values],
                    );
                    for row in step.clone() {
                        let result = &mut output.row_mut(sources[row])[column..][..units];
                        multiply(&gates.row(row)[2 * units..], squashed_cells.row(row), result);
                        if row - step.start < continuing {
                            let next = row + step.len();
                            joined.row_mut(next)[inputs..].copy_from_slice(result);
                            cells
                                .values_mut()
                                .copy_within(row * units..(row + 1) * units, next * units);
                        }
                    }
                },
            );
        }
    }

    /// Adds to `d_input`, which the caller has sized, so that both directions can share one input.
    pub fn backward(
        &self,
        params: &Params,
        state: &mut LstmState,
        d_output: &Matrix,
        gradients: &mut Gradients,
        d_input: &mut Matrix,
    ) {
        let (inputs, units, rows) = (d_input.cols(), self.units, d_input.rows());
        let LstmState {
            steps,
            sources,
            joined,
            gates,
            cells,
            squashed_cells,
            d_joined,
            d_cells,
            d_outputs,
            ..
        } = state;
        let (weight, column) = (params.get(self.gates.weight), self.first_column(d_output));
        let sequences = steps.sequences().first().map_or(0, |first| first.len());
        d_cells.reset(sequences, units);
        // The extra row stays zero, and serves as the cell before the first step.
        d_outputs.reset(sequences + 1, units);
        for (index, step) in steps.sequences().iter().enumerate().rev() {
            let previous = index.checked_sub(1).map(|previous| steps.sequences()[previous].start);
            vectorised(
                #[inline(always)]
                || {
                    for (slot, row) in step.clone().enumerate() {
                        add_scaled(
                            d_outputs.row_mut(slot),
                            1.0,
                            &d_output.row(sources[row])[column..][..units],
                        );
                        let before = previous
                            .map_or(d_outputs.row(sequences), |start| cells.row(start + slot));
                        let cell = [before, squashed_cells.row(row)];
                        retreat(
                            gates.row_mut(row),
                            cell,
                            d_outputs.row(slot),
                            d_cells.row_mut(slot),
                        );
                    }
                },
            );
            if index > 0 {
                d_outputs.values_mut()[..step.len() * units].fill(0.0);
                let shape = [step.len(), 4 * units, units];
                multiply_add(
                    d_outputs.at_mut(0, 0),
                    gates.at(step.start, 0),
                    weight.at(0, inputs),
                    shape,
                );
            }
        }
        let d_gates = &*gates;
        self.gates.bias_backward(d_gates, gradients);
        let d_weight = gradients.dense(self.gates.weight).at_mut(0, 0);
        transposed_multiply_add(
            d_weight,
            d_gates.at(0, 0),
            joined.at(0, 0),
            [4 * units, rows, inputs + units],
        );
        d_joined.reset(rows, inputs);
        multiply_add(
            d_joined.at_mut(0, 0),
            d_gates.at(0, 0),
            weight.at(0, 0),
            [rows, 4 * units, inputs],
        );
        for (row, &source) in d_joined.iter_rows().zip(&*sources) {
            add_scaled(d_input.row_mut(source), 1.0, row);
        }
    }

    fn first_column(&self, output: &Matrix) -> usize {
        if self.backwards { output.cols() - self.units } else { 0 }
    }
}

impl LstmState {
    fn order_by_step(&mut self, layout: &Layout, backwards: bool) {
        let sequences = layout.sequences();
        self.longest_first.clear();
        self.longest_first.extend(0..sequences.len());
        self.longest_first
            .sort_unstable_by_key(|&index| (std::cmp::Reverse(sequences[index].len()), index));
        self.sources.clear();
        let longest = self.longest_first.first().map_or(0, |&index| sequences[index].len());
        self.steps.set((0..longest).map(|step| {
            let before = self.sources.len();
            let running = self
                .longest_first
                .iter()
                .map(|&index| &sequences[index])
                .take_while(|rows| rows.len() > step);
            self.sources.extend(
                running.map(|rows| if backwards { rows.end - 1 - step } else { rows.start + step }),
            );
            self.sources.len() - before
        }));
    }
}

/// Activates one row of `gates`, and takes `cell` from the previous step's value to this one's.
///
/// The candidate is kept as sigmoid(2x), from which tanh(x) is twice that less one, so one loop activates all four.
#[inline(always)]
fn advance(gates: &mut [f32], cell: &mut [f32]) {
    let [.., candidate] = quarters(gates);
    candidate.iter_mut().for_each(|value| *value *= 2.0);
    for value in gates.iter_mut() {
        *value = sigmoid(*value);
    }
    let [input, forget, _, candidate] = quarters(gates);
    for (((cell, input), forget), candidate) in
        cell.iter_mut().zip(input).zip(forget).zip(candidate)
    {
        *cell = *forget * *cell + *input * (2.0 * *candidate - 1.0);
    }
}

/// Replaces one row of activated `gates` with their gradient, and takes `d_cell` one step back.
#[inline(always)]
fn retreat(
    gates: &mut [f32],
    [before, squashed]: [&[f32]; 2],
    d_output: &[f32],
    d_cell: &mut [f32],
) {
    // Over a long sequence the gradient fades towards subnormal numbers, which are slow.
    let unless_faded = |value: f32| if value.abs() < 1e-18 { 0.0 } else { value };
    let [inputs, forgets, outputs, candidates] = quarters(gates);
    for (((output, squashed), d_output), d_cell) in
        outputs.iter_mut().zip(squashed).zip(d_output).zip(&mut *d_cell)
    {
        *d_cell = unless_faded(*d_cell + d_output * *output * (1.0 - squashed * squashed));
        *output = unless_faded(d_output * squashed * *output * (1.0 - *output));
    }
    for ((input, candidate), d_cell) in inputs.iter_mut().zip(candidates).zip(&*d_cell) {
        let (gate, tanh) = (*input, 2.0 * *candidate - 1.0);
        (*input, *candidate) =
            (d_cell * tanh * gate * (1.0 - gate), d_cell * gate * (1.0 - tanh * tanh));
    }
    for ((forget, before), d_cell) in forgets.iter_mut().zip(before).zip(d_cell) {
        *d_cell *= *forget;
        *forget = *d_cell * before * (1.0 - *forget);
    }
}

#[inline(always)]
fn quarters(gates: &mut [f32]) -> [&mut [f32]; 4] {
    let units = gates.len() / 4;
    let (front, back) = gates.split_at_mut(2 * units);
    let ((first, second), (third, fourth)) = (front.split_at_mut(units), back.split_at_mut(units));
    [first, second, third, fourth]
}

#[inline(always)]
fn squash(cells: &[f32], squashed: &mut [f32]) {
    for (squashed, cell) in squashed.iter_mut().zip(cells) {
        *squashed = 2.0 * sigmoid(2.0 * cell) - 1.0;
    }
}

#[inline(always)]
fn multiply(a: &[f32], b: &[f32], product: &mut [f32]) {
    for ((product, a), b) in product.iter_mut().zip(a).zip(b) {
        *product = a * b;
    }
}
