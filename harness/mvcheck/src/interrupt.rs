//! Ctrl-C as a request to stop, so that servers and scratch data are removed on the way out.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};

static REQUESTED: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);

/// From now on SIGINT, SIGTERM and SIGHUP do not end the process. They make [`requested`] true, and every engine
/// that is waiting for something returns [`Interrupted`](mvcheck_sql::EngineError::Interrupted).
/// A SIGHUP that is ignored, as under `nohup`, stays ignored.
#[cfg(feature = "cli")]
pub fn install_handler() -> std::io::Result<()> {
    use signal_hook::consts::{SIGINT, SIGTERM};
    for signal in [SIGINT, SIGTERM] {
        signal_hook::flag::register(signal, Arc::clone(&REQUESTED))?;
    }
    #[cfg(unix)]
    if !is_ignored(libc::SIGHUP)? {
        signal_hook::flag::register(libc::SIGHUP, Arc::clone(&REQUESTED))?;
    }
    Ok(())
}

#[cfg(all(feature = "cli", unix))]
#[expect(unsafe_code, reason = "neither signal-hook nor rustix can read a signal's action")]
fn is_ignored(signal: libc::c_int) -> std::io::Result<bool> {
    // SAFETY: all zeros is a valid `sigaction`.
    let mut action: libc::sigaction = unsafe { std::mem::zeroed() };
    // SAFETY: with no new action, the call only fills in the current one.
    if unsafe { libc::sigaction(signal, std::ptr::null(), &raw mut action) } != 0 {
        return Err(std::io::Error::last_os_error());
    }
    Ok(action.sa_sigaction == libc::SIG_IGN)
}

/// Whether the user has asked the run to stop.
pub fn requested() -> bool {
    REQUESTED.load(Ordering::Relaxed)
}
