//! Layers, optimisers, metrics and the model file.
