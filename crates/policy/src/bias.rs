/// Which way a test leans where applications read a request in different ways.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Bias {
    /// It holds only if it holds for every reading, as what relaxes the firewall must.
    Surely,
    /// It holds if it holds for any reading.
    Possibly,
}

impl Bias {
    pub fn opposite(self) -> Self {
        if self == Self::Surely { Self::Possibly } else { Self::Surely }
    }
}
