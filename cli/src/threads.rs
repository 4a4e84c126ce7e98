//! The threads that share the work.

use std::{env, num::NonZero, sync::mpsc, thread};

use rayon::{ThreadBuilder, ThreadPoolBuilder};

/// Starts as many as the system allows, up to one for each core. This thread is one of them, so no run lacks threads.
pub fn start(most: Option<NonZero<usize>>) {
    let most = most.or_else(|| env::var("RAYON_NUM_THREADS").ok()?.parse().ok()).unwrap_or(NonZero::<usize>::MAX);
    let wanted = thread::available_parallelism().map_or(1, |cores| cores.min(most).get());
    // Rayon gives up on the whole pool if one thread fails to start, so it is handed threads that run already.
    let spawn = |_| {
        let (sender, receiver) = mpsc::channel::<ThreadBuilder>();
        thread::Builder::new().spawn(move || receiver.recv().map(ThreadBuilder::run)).ok().map(|_| sender)
    };
    let helpers: Vec<_> = (1..wanted).map_while(spawn).collect();
    let pool = ThreadPoolBuilder::new().num_threads(1 + helpers.len()).use_current_thread().spawn_handler(|worker| {
        helpers[worker.index() - 1].send(worker).map_err(|_| std::io::ErrorKind::BrokenPipe.into())
    });
    pool.build_global().expect("the pool is built once, of threads that wait for it");
}
