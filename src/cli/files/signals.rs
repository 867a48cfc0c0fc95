//! Keeps a signal from leaving temporary files, or a command that was started, behind.

use std::ffi::c_int;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Once};

use signal_hook::consts::TERM_SIGNALS;

/// Whichever asks first decides what the signals do.
static HANDLED: Once = Once::new();

/// Makes a write past the file size limit fail, as one to a full disk does, and not end the process.
pub fn survive_file_size_limit() {
    #[cfg(unix)]
    let _ = signal_hook::flag::register(signal_hook::consts::SIGXFSZ, Arc::default());
}

/// Has the signals that would stop the process set `flag` instead, for a subcommand that cleans up after itself.
pub fn interrupt_by(flag: &Arc<AtomicBool>) {
    HANDLED.call_once(|| {
        for signal in stopping().chain(TERM_SIGNALS.iter().copied()) {
            signal_hook::flag::register(signal, flag.clone()).expect("these signals can be caught");
        }
    });
}

/// From now on, a signal removes the temporary files before it stops the process.
pub(super) fn abandon_writes_when_stopped() {
    #[cfg(unix)]
    HANDLED.call_once(|| {
        let (listening, wait) = std::sync::mpsc::channel::<()>();
        // The thread catches the signals itself, so that they keep their effect if it cannot start.
        _ = std::thread::Builder::new().spawn(move || {
            let Ok(mut signals) = signal_hook::iterator::Signals::new(stopping()) else { return };
            drop(listening);
            for signal in &mut signals {
                crate::output::StagedFiles::abandon_all(|| {
                    _ = signal_hook::low_level::emulate_default_handler(signal)
                });
            }
        });
        _ = wait.recv();
    });
}

/// Passes the signals that would stop the process on to a command, so that the process outlives it and can clean up.
#[cfg(unix)]
pub struct Relay {
    signals: signal_hook::iterator::Signals,
    pub has_been_signalled: bool,
}

#[cfg(unix)]
impl Relay {
    pub fn new() -> std::io::Result<Self> {
        HANDLED.call_once(|| ());
        let signals = signal_hook::iterator::Signals::new(stopping().chain([signal_hook::consts::SIGCHLD]))?;
        Ok(Self { signals, has_been_signalled: false })
    }

    pub fn wait(&mut self, mut child: std::process::Child) -> std::io::Result<std::process::ExitStatus> {
        use rustix::process::{Pid, Signal, kill_process};
        loop {
            for signal in
                self.signals.wait().filter_map(Signal::from_named_raw).filter(|&it| it != Signal::CHILD)
            {
                self.has_been_signalled = true;
                // The keys of a terminal reach the command by themselves, and a second Ctrl-C may cut its clean-up short.
                if !matches!(signal, Signal::INT | Signal::QUIT) || !is_in_foreground() {
                    // Its number is not free again before it has been waited for.
                    _ = kill_process(Pid::from_child(&child), signal);
                }
            }
            if let Some(status) = child.try_wait()? {
                return Ok(status);
            }
        }
    }
}

#[cfg(unix)]
fn is_in_foreground() -> bool {
    let foreground = std::fs::File::open("/dev/tty").ok().and_then(|it| rustix::termios::tcgetpgrp(it).ok());
    foreground == Some(rustix::process::getpgrp())
}

/// The signals that stop the process, without those that it was started to ignore, as by `nohup`.
fn stopping() -> impl Iterator<Item = c_int> {
    const HANG_UP: c_int = 1;
    let bit = |signal: c_int| 1u64 << (signal - 1);
    // Only Linux tells this to safe code. Elsewhere a hang-up is left alone.
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mask =
        status.lines().find_map(|line| u64::from_str_radix(line.strip_prefix("SigIgn:")?.trim(), 16).ok());
    let ignored = mask.unwrap_or(bit(HANG_UP));
    TERM_SIGNALS.iter().copied().chain([HANG_UP]).filter(move |&signal| ignored & bit(signal) == 0)
}
