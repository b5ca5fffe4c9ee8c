use std::sync::OnceLock;

use crate::{Matrix, Rng};

/// Every trainable tensor of a network, by name.
#[derive(Clone, Debug)]
pub struct Params {
    pub(crate) tensors: Vec<Tensor>,
    rng: Rng,
}

/// A tensor's place in its [`Params`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ParamId(pub(crate) usize);

/// How a new tensor is filled.
#[derive(Clone, Copy, Debug)]
pub enum Init {
    /// Every value is this one.
    Constant(f32),
    /// Evenly between minus this bound and the bound.
    Uniform(f32),
}

#[derive(Clone, Debug)]
pub(crate) struct Tensor {
    pub name: String,
    values: Matrix,
    /// Whether a step changes only the rows that its batch used.
    pub is_sparse: bool,
    /// Forward passes read weights by input, backward passes by output.
    transposed: OnceLock<Matrix>,
}

impl Params {
    /// An empty store whose tensors will be initialised from `seed`.
    pub fn new(seed: u64) -> Self {
        Self { tensors: Vec::new(), rng: Rng::with_seed(seed) }
    }

    /// Adds a tensor under a name that no other has.
    pub fn add(
        &mut self,
        name: impl Into<String>,
        rows: usize,
        cols: usize,
        init: Init,
    ) -> ParamId {
        let name = name.into();
        assert!(
            self.tensors.iter().all(|tensor| tensor.name != name),
            "two tensors are named {name}"
        );
        let mut values = Matrix::zeros(rows, cols);
        values.values_mut().fill_with(|| match init {
            Init::Constant(value) => value,
            Init::Uniform(bound) => (self.rng.f32() * 2.0 - 1.0) * bound,
        });
        self.tensors.push(Tensor { name, values, is_sparse: false, transposed: OnceLock::new() });
        ParamId(self.tensors.len() - 1)
    }

    /// Every tensor, in the order in which they were added.
    pub fn ids(&self) -> impl Iterator<Item = ParamId> + use<> {
        (0..self.tensors.len()).map(ParamId)
    }

    /// The tensor that has this name.
    pub fn find(&self, name: &str) -> Option<ParamId> {
        self.tensors.iter().position(|tensor| tensor.name == name).map(ParamId)
    }

    /// Makes each training step change only the rows of this embedding table that its batch used, as PyTorch's
    /// `SparseAdam` does. A step then costs no more for a large vocabulary than for a small one.
    pub fn make_sparse(&mut self, id: ParamId) {
        self.tensors[id.0].is_sparse = true;
    }

    /// A tensor's values.
    pub fn get(&self, id: ParamId) -> &Matrix {
        self.tensors[id.0].values()
    }

    /// A tensor's values, to change.
    pub fn values_mut(&mut self, id: ParamId) -> &mut [f32] {
        self.tensors[id.0].values_mut()
    }

    /// A CRC-32 of all values, to tell one set of weights from another.
    pub fn checksum(&self) -> u32 {
        let mut hasher = crc32fast::Hasher::new();
        for tensor in &self.tensors {
            hasher.update(bytemuck::cast_slice(tensor.values.values()));
        }
        hasher.finalize()
    }

    /// The number of trainable values.
    pub fn count(&self) -> usize {
        self.tensors.iter().map(|tensor| tensor.values.values().len()).sum()
    }

    pub(crate) fn transposed(&self, id: ParamId) -> &Matrix {
        let tensor = &self.tensors[id.0];
        tensor.transposed.get_or_init(|| {
            let mut transposed = Matrix::default();
            transposed.transpose_from(&tensor.values, tensor.values.cols());
            transposed
        })
    }
}

impl Tensor {
    pub fn values(&self) -> &Matrix {
        &self.values
    }

    pub fn values_mut(&mut self) -> &mut [f32] {
        self.transposed.take();
        self.values.values_mut()
    }

    /// Changes the values, and refreshes their transpose in the memory that it already has.
    pub fn update(&mut self, change: impl FnOnce(&mut [f32])) {
        change(self.values.values_mut());
        if let Some(transposed) = self.transposed.get_mut() {
            transposed.transpose_from(&self.values, self.values.cols());
        }
    }
}
