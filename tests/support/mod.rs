mod lab;
mod offline;
mod run;

pub use lab::Lab;
pub use offline::Offline;
pub use run::Run;

pub const BINARY: &str = env!("CARGO_BIN_EXE_k8s-cluster");
pub const ROOT: &str = env!("CARGO_MANIFEST_DIR");
