//! The only module that knows the YAML library.

mod mistake;
mod node;
mod tree;

pub use mistake::{Mistake, Place};
pub use node::{Content, Node};
pub use tree::trees;

use serde_json::Value;

/// Every document of a YAML or JSON stream, without the empty ones.
pub fn documents(text: &str) -> Result<Vec<Value>, String> {
    let documents: Vec<Value> = serde_saphyr::from_multiple(text).map_err(describe)?;
    Ok(documents.into_iter().filter(|document| !document.is_null()).collect())
}

pub fn to_text(value: &Value) -> String {
    serde_saphyr::to_string(value).expect("JSON values are valid YAML")
}

/// Without the source excerpt, which could show a neighbouring secret.
fn describe(error: serde_saphyr::Error) -> String {
    error.without_snippet().to_string()
}
