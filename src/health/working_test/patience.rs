//! How long the working test waits for a link. `--timeout` can only shorten that.

use std::time::Duration;

/// How long links get to come up in a cluster that was at rest.
pub const PATIENCE: Duration = Duration::from_secs(15);
/// The same for a node that has just joined, booted or been changed.
pub const PATIENCE_AFTER_CHANGE: Duration = Duration::from_secs(60);
/// Whatever watches an API server that was away pauses for up to a minute, and again if it then has to list anew.
pub const PATIENCE_AFTER_OUTAGE: Duration = Duration::from_secs(150);
