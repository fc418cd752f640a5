//! `setup-helm`: Helm on the master.

use super::shared::site;
use crate::failure::Result;
use crate::report::Summary;
use crate::spec::Request;

pub fn run(request: &Request) -> Result<Summary> {
    site::visit(request, |site| {
        site.installer.helm()?;
        Ok(Summary {
            next: vec!["on the master, try: helm list --all-namespaces".into()],
            ..Default::default()
        })
    })
}
