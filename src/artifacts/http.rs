//! HTTP with deadlines, the system's certificate authorities and the usual proxy variables.

use crate::failure::{Context, Failure, Result};
use crate::process::interrupt;
use crate::spec::Url;
use std::time::Duration;
use ureq::tls::{RootCerts, TlsConfig};

const ATTEMPTS: u32 = 3;

#[derive(Clone)]
pub struct Client(ureq::Agent);

impl Client {
    pub fn new(proxy: Option<&Url>) -> Result<Client> {
        let stall = Some(Duration::from_secs(30));
        let mut config = ureq::Agent::config_builder()
            .tls_config(TlsConfig::builder().root_certs(RootCerts::PlatformVerifier).build())
            .user_agent(concat!("k8s-cluster/", env!("CARGO_PKG_VERSION")))
            .timeout_resolve(Some(Duration::from_secs(10)))
            .timeout_connect(Some(Duration::from_secs(10)))
            .timeout_per_read(stall)
            .timeout_per_write(stall)
            .timeout_global(Some(Duration::from_secs(3600)));
        if let Some(proxy) = proxy {
            config = config.proxy(Some(ureq::Proxy::new(&proxy.to_string()).or_usage("--proxy")?));
        }
        Ok(Client(config.build().into()))
    }

    /// Fetches `url` and hands the body to `read`. A passing fault in either is tried again.
    pub fn get<T>(
        &self,
        url: &str,
        mut read: impl FnMut(&mut ureq::Body) -> std::io::Result<T>,
    ) -> Result<T> {
        let mut attempt = 1;
        loop {
            let error = match self.0.get(url).call().and_then(|mut reply| Ok(read(reply.body_mut())?)) {
                Ok(value) => return Ok(value),
                Err(error) => error,
            };
            let is_final = matches!(error, ureq::Error::StatusCode(400..=428) | ureq::Error::HostNotFound);
            if is_final || attempt == ATTEMPTS {
                let hint = match error {
                    ureq::Error::StatusCode(403 | 404) => {
                        "check that this version exists, also on any --mirror"
                    }
                    _ => "check this machine's network and HTTPS_PROXY, or name a --mirror",
                };
                return Err(Failure::failed(format!("cannot download {url}: {error}")).hint(hint));
            }
            attempt += 1;
            interrupt::sleep(Duration::from_millis(500))?;
        }
    }

    pub fn text(&self, url: &str) -> Result<String> {
        self.get(url, |body| body.read_to_string().map_err(ureq::Error::into_io))
    }
}
