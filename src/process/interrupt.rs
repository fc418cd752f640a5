//! Ctrl-C. The signal only sets a flag; every wait looks at it, so that clean-up runs as ordinary code.

use crate::failure::{Failure, Result};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

/// The longest that a wait goes without looking at the flag.
pub const TICK: Duration = Duration::from_millis(100);

/// Enough to delete a join token and a test namespace. Each host also cleans up when its session ends.
const CLEAN_UP: Duration = Duration::from_secs(45);

/// Longer than any one call that cannot look at the flag, such as checking a large bundle.
const LONGEST_IDLE: Duration = Duration::from_secs(15 * 60);

static STARTED: LazyLock<Instant> = LazyLock::new(Instant::now);
/// When a working thread last looked at the flag, in seconds since `STARTED`.
static LAST_WORK: AtomicU64 = AtomicU64::new(0);
static NEEDS_CLEAN_UP: AtomicBool = AtomicBool::new(false);
static INTERRUPTED: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);

pub fn watch_signals() {
    // A second Ctrl-C skips the clean-up. The children then end by themselves, as their stdin closes.
    signal_hook::flag::register_conditional_shutdown(SIGINT, 130, INTERRUPTED.clone())
        .expect("a valid signal");
    for signal in [SIGINT, SIGTERM, SIGHUP] {
        signal_hook::flag::register(signal, INTERRUPTED.clone()).expect("a valid signal");
    }
    std::thread::spawn(end_if_stuck);
}

/// From now on a signal leaves time to clean up.
pub fn allow_clean_up() {
    NEEDS_CLEAN_UP.store(true, Ordering::Relaxed);
}

/// Ends the program if a signal has not, as when it waits for stdin or inside a library.
fn end_if_stuck() {
    while !INTERRUPTED.load(Ordering::Relaxed) {
        std::thread::sleep(TICK);
    }
    let needs_clean_up = NEEDS_CLEAN_UP.load(Ordering::Relaxed);
    std::thread::sleep(if needs_clean_up {
        CLEAN_UP
    } else {
        Duration::from_secs(1)
    });
    std::process::exit(130);
}

/// For work, and for a wait that has a deadline of its own.
pub fn check() -> Result<()> {
    LAST_WORK.store(STARTED.elapsed().as_secs(), Ordering::Relaxed);
    check_flag()
}

/// For a thread that waits for another. The other's deadlines bound that wait only while some thread is at work.
pub fn check_while_idle() -> Result<()> {
    let idle = STARTED
        .elapsed()
        .as_secs()
        .saturating_sub(LAST_WORK.load(Ordering::Relaxed));
    if idle > LONGEST_IDLE.as_secs() {
        let limit = humantime::format_duration(LONGEST_IDLE);
        return Err(
            Failure::timed_out(format!("the run has made no progress for {limit}"))
                .hint("run the same command again; if it stops here again, report it as a bug"),
        );
    }
    check_flag()
}

fn check_flag() -> Result<()> {
    if INTERRUPTED.load(Ordering::Relaxed) {
        Err(Failure::interrupted())
    } else {
        Ok(())
    }
}

pub fn sleep(duration: Duration) -> Result<()> {
    let end = Instant::now() + duration;
    loop {
        check()?;
        match end.checked_duration_since(Instant::now()) {
            Some(left) => std::thread::sleep(left.min(TICK)),
            None => return Ok(()),
        }
    }
}
