//! HTTP with deadlines, the system's certificate authorities and the usual proxy variables.

use super::store;
use crate::config::{Optional, Settings, files};
use crate::failure::{Context, Failure, Kind, Result};
use crate::process::interrupt;
use crate::report;
use std::fmt::Display;
use std::io::{self, Read};
use std::path::Path;
use std::time::{Duration, Instant};
use ureq::config::RedirectAuthHeaders;
use ureq::http::HeaderMap;
use ureq::tls::{Certificate, PemItem, RootCerts, TlsConfig};
use ureq::typestate::WithoutBody;
use ureq::{Proxy, ProxyProtocol, RequestBuilder};

const ATTEMPTS: u32 = 3;
const BETWEEN_ATTEMPTS: Duration = Duration::from_millis(500);
/// The pause after a 429 that names none.
const RATE_LIMIT_PAUSE: Duration = Duration::from_secs(5);
/// A server that asks for a longer pause than this is not waited for.
const LONGEST_PAUSE: Duration = Duration::from_secs(60);
/// The most that is read into memory. A large chart repository's index is a fifth of this.
const MAX_BYTES: u64 = 128 * 1024 * 1024;

/// A slow link may take longer than `--timeout` for a file, but not for this many bytes of it.
const LEAST_PROGRESS: usize = 256 * 1024;

pub type Call = RequestBuilder<WithoutBody>;

pub enum Reply<T> {
    Body(T),
    /// Status 401, with the server's WWW-Authenticate.
    Challenge(String),
    /// The download failed, and trying again did not or would not help.
    Failed(Fault, Failure),
}

/// Why a download failed, as far as that changes the advice.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    /// The server's TLS certificate is not trusted.
    Certificate,
    /// The server limits how often this machine may ask.
    RateLimit,
    /// No connection, a broken one, or an error status.
    Transfer,
}

impl Fault {
    fn of(error: &ureq::Error) -> Fault {
        // ureq wraps rustls' error without exporting its type, so only its text is available.
        if error.to_string().contains("certificate") {
            Fault::Certificate
        } else if matches!(error, ureq::Error::StatusCode(429)) {
            Fault::RateLimit
        } else {
            Fault::Transfer
        }
    }
}

#[derive(Clone)]
pub struct Client {
    agent: ureq::Agent,
    /// How long a download may take for each `LEAST_PROGRESS`.
    pub(super) patience: Duration,
}

/// A reply's body. Reading it ends at a signal, and fails if the server only drips.
pub struct Download<'a> {
    reader: ureq::BodyReader<'a>,
    length: Option<u64>,
    patience: Duration,
    /// When it last made enough progress, and the bytes since.
    progress: (Instant, usize),
}

impl Read for Download<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        interrupt::check().map_err(|failure| io::Error::other(failure.message))?;
        let (since, bytes) = self.progress;
        if since.elapsed() > self.patience {
            let patience = humantime::format_duration(self.patience);
            let reason = format!("the server sent only {bytes} bytes in {patience}");
            return Err(io::Error::new(io::ErrorKind::TimedOut, reason));
        }
        let read = self.reader.read(buffer)?;
        self.progress.1 += read;
        if self.progress.1 >= LEAST_PROGRESS {
            self.progress = (Instant::now(), 0);
        }
        Ok(read)
    }
}

impl Client {
    /// `authority` is a private CA, as PEM, to trust besides the system's.
    pub fn new(proxy: Option<&Proxy>, authority: Option<&str>, patience: Duration) -> Client {
        let stall = Some(Duration::from_secs(30));
        let roots = authority.map_or(RootCerts::PlatformVerifier, system_roots_with);
        let config = ureq::Agent::config_builder()
            .tls_config(TlsConfig::builder().root_certs(roots).build())
            .user_agent(concat!("k8s-cluster/", env!("CARGO_PKG_VERSION")))
            .http_status_as_error(false)
            .redirect_auth_headers(RedirectAuthHeaders::SameHost)
            .timeout_resolve(Some(Duration::from_secs(10)))
            .timeout_connect(Some(Duration::from_secs(10)))
            .timeout_recv_response(Some(Duration::from_secs(60)))
            .timeout_per_read(stall)
            .timeout_per_write(stall)
            .timeout_global(Some(Duration::from_secs(3600)))
            .proxy(proxy.cloned());
        Client {
            agent: config.build().into(),
            patience: patience.max(Duration::from_secs(1)),
        }
    }

    /// Fetches `url` and hands the body to `read`. A transient error in either is retried.
    pub fn ask<T>(
        &self,
        url: &str,
        prepare: impl Fn(Call) -> Call,
        mut read: impl FnMut(&mut Download) -> io::Result<T>,
    ) -> Result<Reply<T>> {
        let mut attempt = 1;
        loop {
            let mut pause = BETWEEN_ATTEMPTS;
            let replied = prepare(self.agent.get(url)).call().and_then(|mut reply| {
                match reply.status().as_u16() {
                    200..=299 => Ok(Reply::Body(read(&mut Download {
                        length: reply.body().content_length(),
                        reader: reply.body_mut().as_reader(),
                        patience: self.patience,
                        progress: (Instant::now(), 0),
                    })?)),
                    401 => {
                        let headers = reply.headers().get_all("www-authenticate").iter();
                        Ok(Reply::Challenge(
                            headers
                                .filter_map(|value| value.to_str().ok())
                                .collect::<Vec<_>>()
                                .join(", "),
                        ))
                    }
                    429 => {
                        pause = retry_after(reply.headers()).unwrap_or(RATE_LIMIT_PAUSE);
                        Err(ureq::Error::StatusCode(429))
                    }
                    status => Err(ureq::Error::StatusCode(status)),
                }
            });
            let error = match replied {
                Ok(reply) => return Ok(reply),
                Err(error) => error,
            };
            interrupt::check()?;
            let is_final = match &error {
                ureq::Error::StatusCode(400..=428) | ureq::Error::HostNotFound => true,
                ureq::Error::Io(error) => files::is_full_disk(error) || is_dripping(error),
                _ => false,
            };
            if is_final || attempt == ATTEMPTS || pause > LONGEST_PAUSE {
                return Ok(Reply::Failed(
                    Fault::of(&error),
                    failure(url, &error, pause),
                ));
            }
            attempt += 1;
            interrupt::sleep(pause)?;
        }
    }

    pub fn get<T>(&self, url: &str, read: impl FnMut(&mut Download) -> io::Result<T>) -> Result<T> {
        match self.ask(url, |call| call, read)? {
            Reply::Body(value) => Ok(value),
            Reply::Failed(_, failure) => Err(failure),
            Reply::Challenge(_) => Err(Failure::failed(format!(
                "cannot download {url}: it needs a login"
            ))
            .hint("put the right USER:PASSWORD@ before the URL's host")),
        }
    }

    pub fn bytes(&self, url: &str) -> Result<Vec<u8>> {
        self.get(url, whole)
    }

    pub fn text(&self, url: &str) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.bytes(url)?).into_owned())
    }
}

/// The system's own time-outs have an error number.
fn is_dripping(error: &io::Error) -> bool {
    error.kind() == io::ErrorKind::TimedOut && error.raw_os_error().is_none()
}

/// `Retry-After` in its usual form, a number of seconds.
fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let seconds = headers.get("retry-after")?.to_str().ok()?.parse().ok()?;
    Some(Duration::from_secs(seconds))
}

/// `pause` is how long the server wanted to be left alone.
fn failure(url: &str, error: &ureq::Error, pause: Duration) -> Failure {
    let cannot = |reason: &dyn Display| Failure::failed(format!("cannot download {url}: {reason}"));
    match error {
        ureq::Error::StatusCode(429) => {
            let pause = humantime::format_duration(pause);
            cannot(&"the server limits how often this address may ask (status 429)").hint(format!(
                "wait at least {pause}, or name a --mirror or --registry-mirror"
            ))
        }
        ureq::Error::StatusCode(403 | 404) => {
            cannot(error).hint("check that this version exists, also on any --mirror")
        }
        ureq::Error::Io(error) if files::is_full_disk(error) => {
            cannot(error).hint("free that space, or set XDG_CACHE_HOME to another folder")
        }
        ureq::Error::Io(error) if is_dripping(error) => cannot(error)
            .with_kind(Kind::TimedOut)
            .hint("name another --mirror, or wait longer with --timeout"),
        _ => cannot(error).hint("check this machine's network and HTTPS_PROXY, or name a --mirror"),
    }
}

/// The proxy for downloads: `--proxy` with `--no-proxy`, or else this machine's variables.
pub fn proxy(settings: &Settings) -> Result<Option<Proxy>> {
    let Some(Optional(asked)) = &settings.proxy else {
        return Ok(proxy_of_variables(|name| std::env::var(name).ok()));
    };
    let Some(url) = asked else { return Ok(None) };
    let direct = settings.no_proxy.as_deref().unwrap_or_default();
    proxy_at(&url.reveal(), direct)
        .map(Some)
        .or_usage("--proxy")
}

/// The most specific variable wins, as with curl. ureq would prefer `ALL_PROXY`, which is often SOCKS, and then use none.
fn proxy_of_variables(variable: impl Fn(&str) -> Option<String>) -> Option<Proxy> {
    let filled = |name: &str| variable(name).filter(|value| !value.is_empty());
    let either_case = |name: &str| filled(name).or_else(|| filled(&name.to_lowercase()));
    let direct = either_case("NO_PROXY").unwrap_or_default();
    ["HTTPS_PROXY", "HTTP_PROXY", "ALL_PROXY"]
        .into_iter()
        .filter_map(|name| proxy_at(&either_case(name)?, &direct).ok())
        .find(|proxy| matches!(proxy.protocol(), ProxyProtocol::Http | ProxyProtocol::Https))
}

/// `direct` lists, with commas, the hosts that bypass it.
fn proxy_at(url: &str, direct: &str) -> std::result::Result<Proxy, ureq::Error> {
    let given = Proxy::new(url)?;
    let mut proxy = Proxy::builder(given.protocol())
        .host(given.host())
        .port(given.port());
    if let Some(user) = given.username() {
        proxy = proxy
            .username(user)
            .password(given.password().unwrap_or_default());
    }
    for name in direct
        .split(',')
        .map(str::trim)
        .filter(|name| !name.is_empty())
    {
        proxy = proxy.no_proxy(name);
    }
    proxy.build()
}

/// Reads a body into memory.
pub fn whole(body: &mut Download) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if body.take(MAX_BYTES + 1).read_to_end(&mut bytes)? as u64 > MAX_BYTES {
        return Err(io::Error::other("it is larger than 128 MB"));
    }
    Ok(bytes)
}

/// Writes a body to `path` while showing progress, and returns its checksum.
pub fn save(body: &mut Download, label: &str, path: &Path) -> io::Result<String> {
    let bar = report::download(label, body.length);
    store::write(path, bar.wrap_read(body))
}

fn system_roots_with(pem: &str) -> RootCerts {
    let system = rustls_native_certs::load_native_certs().certs;
    let own = ureq::tls::parse_pem(pem.as_bytes()).filter_map(|item| match item {
        Ok(PemItem::Certificate(certificate)) => Some(certificate),
        _ => None,
    });
    system
        .iter()
        .map(|der| Certificate::from_der(der).to_owned())
        .chain(own)
        .into()
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::io::{BufRead, BufReader, Write};
    use std::net::TcpListener;

    /// The URL of a server on loopback that gives these answers, each a status line and its headers, and then ends.
    fn serve(answers: &'static [&'static str]) -> String {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}/file", listener.local_addr().unwrap());
        std::thread::spawn(move || {
            for (answer, stream) in answers.iter().zip(listener.incoming()) {
                let mut stream = stream.unwrap();
                BufReader::new(&stream)
                    .lines()
                    .find(|line| line.as_ref().unwrap().is_empty());
                write!(
                    stream,
                    "HTTP/1.1 {answer}\r\nconnection: close\r\ncontent-length: 2\r\n\r\nhi"
                )
                .unwrap();
            }
        });
        url
    }

    #[test]
    fn a_short_rate_limit_is_waited_out_and_a_long_one_is_named() {
        let client = Client::new(None, None, Duration::from_secs(60));
        let short = serve(&["429 Slow down\r\nretry-after: 0", "200 OK"]);
        assert_eq!(client.text(&short).unwrap(), "hi");

        // A second attempt would succeed, so the failure shows that none was made.
        let long = serve(&["429 Slow down\r\nretry-after: 3600", "200 OK"]);
        let failure = client.text(&long).unwrap_err();
        assert!(failure.message.contains("limits how often"), "{failure}");
        assert!(failure.hint.unwrap().starts_with("wait at least 1h,"));
    }

    #[test]
    fn the_specific_proxy_variable_wins() {
        let chosen = |variables: &[(&str, &str)]| {
            proxy_of_variables(|name| {
                let found = variables.iter().find(|(key, _)| *key == name);
                found.map(|(_, value)| value.to_string())
            })
        };
        let socks = ("ALL_PROXY", "socks5://socks.test:1080");
        let proxy = chosen(&[
            socks,
            ("https_proxy", "http://web.test:3128"),
            ("no_proxy", "a.test"),
        ])
        .unwrap();
        assert_eq!(proxy.host(), "web.test");
        assert!(proxy.is_no_proxy(&"https://a.test/".parse().unwrap()));
        let general = chosen(&[("HTTPS_PROXY", ""), ("ALL_PROXY", "http://all.test:3128")]);
        assert_eq!(general.unwrap().host(), "all.test");
        let lower = chosen(&[("HTTPS_PROXY", ""), ("https_proxy", "http://web.test:3128")]);
        assert_eq!(lower.unwrap().host(), "web.test");
        assert!(chosen(&[socks]).is_none());
    }

    #[test]
    fn the_proxy_keeps_its_login_and_leaves_out_what_was_named() {
        let chosen = |text: &str| {
            let no_proxy = Some("a.test, mirror.test".into());
            proxy(&Settings {
                proxy: text.parse().ok(),
                no_proxy,
                ..Default::default()
            })
            .unwrap()
        };
        let proxy = chosen("http://me:pw@proxy.test:3128").unwrap();
        assert_eq!(
            (proxy.host(), proxy.port(), proxy.password()),
            ("proxy.test", 3128, Some("pw"))
        );
        let is_direct = |url: &str| proxy.is_no_proxy(&url.parse().unwrap());
        assert!(is_direct("http://mirror.test/x") && !is_direct("http://other.test/x"));
        assert!(chosen("none").is_none());
    }
}
