//! Signals that end the program. Each still does so, once the staged files are gone.

#[cfg(unix)]
pub use unix::{end_if_caught, watch};

#[cfg(not(unix))]
pub fn watch() -> std::io::Result<()> {
    Ok(())
}

#[cfg(not(unix))]
pub fn end_if_caught() {}

#[cfg(unix)]
mod unix {
    use std::ffi::c_int;
    use std::sync::atomic::{AtomicUsize, Ordering};
    use std::sync::{Arc, LazyLock};
    use std::{io, mem, process, ptr, thread};

    use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGXCPU, SIGXFSZ};
    use signal_hook::iterator::Signals;
    use signal_hook::{flag, low_level};

    use crate::staging;

    const ENDING: [c_int; 5] = [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGXCPU];

    /// The signal's number, or zero. The handler itself sets it, so it does not wait for the watching thread's turn.
    static CAUGHT: LazyLock<Arc<AtomicUsize>> = LazyLock::new(Arc::default);

    /// Starts a thread that waits for them, so that the program ends at once whatever it is doing.
    pub fn watch() -> io::Result<()> {
        // With a handler, a write past `ulimit -f` fails as one to a full disk does.
        flag::register(SIGXFSZ, Arc::default())?;
        let ending: Vec<_> = ENDING.into_iter().filter(|&signal| !is_ignored(signal)).collect();
        let mut signals = Signals::new(&ending)?;
        ending
            .iter()
            .try_for_each(|&signal| flag::register_usize(signal, CAUGHT.clone(), signal as usize).map(drop))?;
        thread::Builder::new().spawn(move || signals.forever().next().map(|signal| end(signal))).map(drop)
    }

    /// Ctrl-C also ends a program that feeds this one, and the input that it cuts short must not pass for a whole run.
    pub fn end_if_caught() {
        if let signal @ 1.. = CAUGHT.load(Ordering::SeqCst) {
            end(signal as c_int);
        }
    }

    fn end(signal: c_int) -> ! {
        let _held = staging::discard_all();
        // Dying of the signal is what stops a shell's loop, but a container's first process cannot.
        if process::id() != 1 {
            let _ = low_level::emulate_default_handler(signal);
        }
        low_level::exit(128 + signal)
    }

    /// `nohup` and a shell's `&` pass on signals as ignored, and they must stay so.
    #[allow(unsafe_code)]
    fn is_ignored(signal: c_int) -> bool {
        // SAFETY: all zeros is a valid `sigaction`, and with no new action the call only writes to it.
        unsafe {
            let mut action: libc::sigaction = mem::zeroed();
            libc::sigaction(signal, ptr::null(), &mut action) == 0 && action.sa_sigaction == libc::SIG_IGN
        }
    }
}
