//! Hidden Markov models over small alphabets.
