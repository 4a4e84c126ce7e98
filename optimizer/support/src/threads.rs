//! The threads that share the work of one job.

use std::{env, io, num::NonZero, sync::mpsc, thread};

use rayon::{ThreadBuilder, ThreadPoolBuilder};

/// That of a main thread on Linux.
const STACK_BYTES: usize = 8 << 20;

/// Runs `work` in a pool of its own, with as many threads as the system allows, up to one for each core.
pub fn with_threads<T: Send>(most: Option<NonZero<usize>>, work: impl FnOnce() -> T + Send) -> T {
    let most = most.or_else(|| env::var("RAYON_NUM_THREADS").ok()?.parse().ok()).unwrap_or(NonZero::<usize>::MAX);
    let wanted = thread::available_parallelism().map_or(1, |cores| cores.min(most).get());
    // Rayon gives up on the whole pool if one thread fails to start, so it is handed threads that run already.
    let spawn = |_| {
        let (sender, receiver) = mpsc::channel::<ThreadBuilder>();
        let builder = thread::Builder::new().stack_size(STACK_BYTES);
        builder.spawn(move || receiver.recv().map(ThreadBuilder::run)).ok().map(|_| sender)
    };
    let started: Vec<_> = (0..wanted).map_while(spawn).collect();
    let builder = match started.len() {
        0 => ThreadPoolBuilder::new().num_threads(1).use_current_thread(),
        count => ThreadPoolBuilder::new().num_threads(count),
    };
    let hand_over =
        |worker: ThreadBuilder| started[worker.index()].send(worker).map_err(|_| io::ErrorKind::BrokenPipe.into());
    match builder.spawn_handler(hand_over).build() {
        Ok(pool) => pool.install(work),
        // No thread starts, and this one is in a pool already.
        Err(_) => work(),
    }
}
