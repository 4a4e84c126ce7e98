//! The threads that share the work of one job.

use std::{
    env, io,
    num::NonZero,
    sync::{Mutex, mpsc},
    thread,
};

use rayon::{ThreadBuilder, ThreadPoolBuilder};

/// The stack of a main thread on Linux. Only the thread that runs the job gets it, since stacks count against `ulimit
/// -v`.
const STACK_BYTES: usize = 8 << 20;

/// Runs `work` in a pool of its own, with as many threads as the system allows, up to one for each core.
pub fn with_threads<T: Send>(most: Option<NonZero<usize>>, work: impl FnOnce() -> T + Send) -> T {
    let most = most.or_else(|| env::var("RAYON_NUM_THREADS").ok()?.parse().ok()).unwrap_or(NonZero::<usize>::MAX);
    let wanted = thread::available_parallelism().map_or(1, |cores| cores.min(most).get());
    // Rayon gives up on the whole pool if one thread fails to start, so start the threads first and hand them over.
    let spawn = |index| {
        let (sender, receiver) = mpsc::channel::<ThreadBuilder>();
        let builder = thread::Builder::new();
        let builder = if index == 0 { builder.stack_size(STACK_BYTES) } else { builder };
        builder.spawn(move || receiver.recv().map(ThreadBuilder::run)).ok().map(|_| sender)
    };
    let started: Vec<_> = (0..wanted).map_while(spawn).collect();
    let builder = match started.len() {
        0 => ThreadPoolBuilder::new().num_threads(1).use_current_thread(),
        count => ThreadPoolBuilder::new().num_threads(count),
    };
    let hand_over =
        |worker: ThreadBuilder| started[worker.index()].send(worker).map_err(|_| io::ErrorKind::BrokenPipe.into());
    let Ok(pool) = builder.spawn_handler(hand_over).build() else {
        // No thread could start, and this one already belongs to a pool.
        return work();
    };
    // `install` would pick any thread, and only the first has the large stack.
    let work = Mutex::new(Some(work));
    let run = || work.lock().ok().and_then(|mut work| work.take()).map(|work| work());
    let mut results = pool.broadcast(|thread| (thread.index() == 0).then(run).flatten());
    results.swap_remove(0).expect("the first thread takes the work")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn work_runs_on_the_first_thread_with_a_large_stack() {
        let work = || {
            // Larger than a spawned thread's default stack of 2 MiB.
            let mut local = [0_u8; 3 << 20];
            (rayon::current_thread_index(), std::hint::black_box(&mut local).len())
        };
        assert_eq!(with_threads(None, work), (Some(0), 3 << 20));
    }
}
