//! The one async runtime of the process.

use std::io;
use std::sync::LazyLock;

use tokio::runtime::Runtime;
use tokio::task::JoinHandle;

/// The runtime is never shut down, so that a request whose answer nobody needs does not hold up the exit.
static RUNTIME: LazyLock<io::Result<Runtime>> = LazyLock::new(Runtime::new);

/// Starts the runtime's threads, or says why that is not possible.
pub fn start() -> Result<(), &'static io::Error> {
    RUNTIME.as_ref().map(drop)
}

fn get() -> &'static Runtime {
    RUNTIME.as_ref().expect("no command runs unless the runtime has started")
}

/// Runs `work` to its end from code that is not async, such as an import in the evaluator.
pub fn block_on<T>(work: impl Future<Output = T>) -> T {
    tokio::task::block_in_place(|| get().block_on(work))
}

/// Starts `work` in the background, from any thread.
pub fn spawn<T: Send + 'static>(work: impl Future<Output = T> + Send + 'static) -> JoinHandle<T> {
    get().spawn(work)
}

/// Runs `work`, which blocks, on a thread of its own, so that the requests in flight go on meanwhile.
pub fn spawn_blocking<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> impl Future<Output = T> {
    let running = get().spawn_blocking(work);
    async { running.await.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic())) }
}
