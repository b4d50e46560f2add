//! Runs evaluations on large stacks, and ends a runaway one with an ordinary error.
//!
//! A native stack overflow cannot be unwound, and a busy thread cannot be stopped. So in those two
//! cases this module prints the error itself and exits, which is safe because rendering comes
//! before any write.

use std::cell::{Cell, RefCell};
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use parking_lot::Mutex;

use super::heap;

use crate::base::diagnostic::{Context, Diagnostic, Errors, Result};

const STACK_MIB: usize = 256;
/// Up to this size, the process does not free the values of finished evaluations.
const KEPT_MIB: usize = 320;
/// How much the process may grow beyond [`KEPT_MIB`] before it frees values again. The results of many inputs
/// are still in use, and cannot be freed.
const GROWTH_MIB: usize = 64;
/// A thread that has done this many items frees its values as it ends. That adds little to its time, and the rest of
/// such a large run can use the memory.
const ITEMS_WORTH_FREEING: usize = 100;
const MEMORY_VARIABLE: &str = "KUBEMELD_MAX_MEMORY_MIB";
const DEFAULT_MEMORY_MIB: usize = 900;

/// What is printed before the process ends.
pub struct FatalMessage {
    pub stdout: String,
    pub stderr: String,
}

/// Turns errors into the message that is printed before the process ends.
type Wording = Box<dyn Fn(&Errors) -> FatalMessage + Send>;

static WORDING: Mutex<Option<Wording>> = Mutex::new(None);

/// Decides how later runaway evaluations are reported.
pub fn set_fatal_message(wording: impl Fn(&Errors) -> FatalMessage + Send + 'static) {
    *WORDING.lock() = Some(Box::new(wording));
}

/// The errors that a runaway evaluation reports in place of its own.
static KNOWN_ERRORS: Mutex<Option<Errors>> = Mutex::new(None);

/// Runs `work`, which evaluates only to say more about `errors`. If `work` runs away, `errors` are what is
/// reported.
pub fn with_known_errors<T>(errors: &Errors, work: impl FnOnce() -> T) -> T {
    *KNOWN_ERRORS.lock() = Some(errors.clone());
    let result = work();
    *KNOWN_ERRORS.lock() = None;
    result
}

/// Words the message with which the process ends because of `error`.
fn fatal_message(error: Diagnostic) -> FatalMessage {
    let errors = KNOWN_ERRORS.lock().clone().unwrap_or_else(|| error.into());
    match &*WORDING.lock() {
        Some(wording) => wording(&errors),
        None => FatalMessage { stdout: String::new(), stderr: format!("error: {errors}\n") },
    }
}

thread_local! {
    /// What to print if this thread overflows its stack, or is refused memory.
    static FATAL_MESSAGE: RefCell<Option<[FatalMessage; 2]>> = const { RefCell::new(None) };
    /// Whether this thread runs evaluations, so that its panics and fatal signals are handled here.
    static GUARDED: Cell<bool> = const { Cell::new(false) };
}

/// Applies `work` to each named item, on several threads. A thread's `S` lasts from item to item.
pub fn map<I: Sync, S: Default, T: Send>(
    items: &[(String, I)],
    work: impl Fn(&mut S, &I) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    Errors::gather(each(items, work)?)
}

/// Applies `work` to each named item as [`map`] does, and gives each item's own result.
pub fn each<I: Sync, S: Default, T: Send>(
    items: &[(String, I)],
    work: impl Fn(&mut S, &I) -> Result<T> + Sync,
) -> Result<Vec<Result<T>>> {
    install_handlers();
    let limit = memory_limit()?;
    let next = AtomicUsize::new(0);
    let results: Vec<_> = items.iter().map(|_| Mutex::new(None)).collect();
    let (alive, all_ended) = mpsc::channel::<()>();
    let worker = || {
        let mut state = S::default();
        let mut kept_mib = KEPT_MIB;
        let mut finished = 0;
        loop {
            let index = next.fetch_add(1, Ordering::Relaxed);
            let Some((name, item)) = items.get(index) else { break };
            let result = guarded(name, || work(&mut state, item));
            *results[index].lock() = Some(result);
            finished += 1;
            if used_mib() > kept_mib {
                state = S::default();
                jrsonnet_gcmodule::collect_thread_cycles();
                kept_mib = KEPT_MIB.max(used_mib() + GROWTH_MIB);
            }
        }
        if finished >= ITEMS_WORTH_FREEING {
            drop(state);
            jrsonnet_gcmodule::collect_thread_cycles();
        } else {
            std::mem::forget(state);
        }
    };
    thread::scope(|scope| {
        for _ in 0..thread::available_parallelism().map_or(1, usize::from).min(items.len()).min(4) {
            let alive = alive.clone();
            let builder = thread::Builder::new().stack_size(STACK_MIB << 20);
            builder
                .spawn_scoped(scope, move || {
                    heap::without_freeing(worker);
                    drop(alive);
                })
                .context(|| "cannot start a thread".into())?;
        }
        drop(alive);
        while all_ended.recv_timeout(Duration::from_millis(10)) == Err(RecvTimeoutError::Timeout) {
            if used_mib() > limit {
                let started = items.iter().zip(&results).take(next.load(Ordering::Relaxed));
                let running = started.filter(|(_, result)| result.lock().is_none());
                let names: Vec<_> = running.map(|((name, _), _)| name.as_str()).collect();
                if names.is_empty() {
                    continue;
                }
                let message = format!(
                    "{}: rendering needs more than the limit of {limit} MiB of memory",
                    names.join(", ")
                );
                let hint = format!("look for endless recursion, or raise {MEMORY_VARIABLE}");
                exit_with(&fatal_message(Diagnostic::new(message).hint(hint)));
            }
        }
        Ok::<_, Errors>(())
    })?;
    Ok(results.into_iter().filter_map(|result| result.into_inner()).collect())
}

/// Runs another interpreter on a stack as large as Jsonnet's, where a panic prints nothing.
pub fn on_large_stack<T: Send>(name: &str, work: impl FnOnce() -> T + Send) -> Result<T> {
    install_handlers();
    thread::scope(|scope| {
        let running = thread::Builder::new()
            .stack_size(STACK_MIB << 20)
            .spawn_scoped(scope, || guarded(name, || Ok(work())));
        running
            .context(|| "cannot start a thread".into())?
            .join()
            .unwrap_or_else(|panic| panic::resume_unwind(panic))
    })
}

fn used_mib() -> usize {
    memory_stats::memory_stats().map_or(0, |used| used.physical_mem >> 20)
}

fn memory_limit() -> Result<usize> {
    match std::env::var(MEMORY_VARIABLE) {
        Ok(text) => text.parse().context(|| format!("{MEMORY_VARIABLE} must be a number of MiB")),
        Err(_) => Ok(DEFAULT_MEMORY_MIB),
    }
}

/// Runs `work`, and turns a panic into an error. It also prepares the messages for a fatal signal.
fn guarded<T>(name: &str, work: impl FnOnce() -> Result<T>) -> Result<T> {
    let stack =
        format!("endless recursion or extreme nesting: rendering used up its {STACK_MIB} MiB of stack");
    let causes = [&stack, "rendering ran out of memory"];
    FATAL_MESSAGE.set(Some(causes.map(|cause| fatal_message(Diagnostic::new(format!("{name}: {cause}"))))));
    GUARDED.set(true);
    panic::catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|payload| {
        let text = payload.downcast_ref::<String>().map(String::as_str);
        let text = text.or(payload.downcast_ref::<&str>().copied()).unwrap_or("no reason given");
        Err(Errors::new(format!("{name}: the interpreter failed: {text}")))
    })
}

fn install_handlers() {
    static INSTALLED: Once = Once::new();
    INSTALLED.call_once(|| {
        let usual = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            if !GUARDED.get() {
                usual(info);
            }
        }));
        for signal in [libc::SIGSEGV, libc::SIGBUS, libc::SIGABRT] {
            // SAFETY: a zeroed sigaction is valid, and the handler makes only signal-safe calls.
            // It runs on the alternate stack that Rust gives to every thread.
            unsafe {
                let mut action: libc::sigaction = std::mem::zeroed();
                action.sa_sigaction = on_fatal_signal as extern "C" fn(libc::c_int) as usize;
                action.sa_flags = libc::SA_ONSTACK;
                libc::sigaction(signal, &action, std::ptr::null_mut());
            }
        }
    });
}

extern "C" fn on_fatal_signal(signal: libc::c_int) {
    if GUARDED.get() {
        // Rust aborts when an allocation fails.
        let which = usize::from(signal == libc::SIGABRT);
        let _ = FATAL_MESSAGE.try_with(|message| {
            if let Ok(Some(message)) = message.try_borrow().as_deref() {
                exit_with(&message[which]);
            }
        });
    }
    // SAFETY: restoring the default action lets the fault recur and end the process as usual.
    unsafe { libc::signal(signal, libc::SIG_DFL) };
}

fn exit_with(message: &FatalMessage) -> ! {
    // SAFETY: the pointers and lengths are those of live strings, and both calls are signal-safe.
    unsafe {
        libc::write(libc::STDOUT_FILENO, message.stdout.as_ptr().cast(), message.stdout.len());
        libc::write(libc::STDERR_FILENO, message.stderr.as_ptr().cast(), message.stderr.len());
        libc::_exit(1)
    }
}
