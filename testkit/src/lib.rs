//! For development only: the Argo CD lab, test registries, the demo and the benchmarks.

pub mod tools;
