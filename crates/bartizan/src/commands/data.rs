//! The flags that name labelled data.
