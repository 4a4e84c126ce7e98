//! The child's main loop: it loads the library, and then answers requests until the parent exits.

use std::{
    env,
    fs::File,
    io::{
        self,
        ErrorKind::{BrokenPipe, ConnectionReset, UnexpectedEof},
    },
    os::{fd::AsFd, unix::net::UnixStream},
    path::{Path, PathBuf},
    process,
    sync::{Arc, mpsc},
    thread,
};

use bytes::Bytes;
use grapline_pipeline::plugin::protocol::{Greeting, HOST_ARGUMENT, Registration, Reply, Request};
use grapline_support::os::{Channel, Shared, join};
use grapline_verify::run::protocol::{DEFAULT_ENGINE_ARGUMENT, ENGINE_ARGUMENT, Settings};
use rustix::{
    event::{PollFd, PollFlags, poll},
    process::{Signal, getpid, kill_process_group, set_parent_process_death_signal, setsid},
};

use crate::{
    api, engine,
    item::{Item, ModelContext},
    load::{self, tensorflow},
    optimizer::{self, Optimizer},
    reply,
};

/// If this process was started to host a plugin or TensorFlow, serves and never returns. Otherwise returns at once.
pub fn serve_if_asked() {
    let mut arguments = env::args_os().skip(1);
    let roles = [HOST_ARGUMENT, ENGINE_ARGUMENT, DEFAULT_ENGINE_ARGUMENT];
    let Some(role) = arguments.next().filter(|first| roles.iter().any(|role| first == role)) else { return };
    let paths: Vec<_> = arguments.map(PathBuf::from).collect();
    let Err(error) = match &paths[..] {
        [] => return,
        [library, rest @ ..] if role == HOST_ARGUMENT => serve(library, rest.first().map(PathBuf::as_path)),
        _ => {
            let settings = if role == ENGINE_ARGUMENT { Settings::NoRewrites } else { Settings::Default };
            engine::set_environment(settings);
            connect().and_then(|channel| engine::serve(&channel, &paths, settings))
        }
    };
    // A live parent kills the plugin's subprocesses. If the parent is gone, this process must do so.
    if !matches!(error.kind(), UnexpectedEof | BrokenPipe | ConnectionReset) {
        eprintln!("error: the plugin's host cannot go on: {error}");
        process::exit(2);
    }
    end();
}

fn connect() -> io::Result<Channel> {
    let channel = Channel(io::stdin().as_fd().try_clone_to_owned()?.into());
    rustix::stdio::dup2_stdin(File::open("/dev/null")?)?;
    // The plugin's subprocesses join this process group, and so are killed with it.
    setsid()?;
    end_with_parent(channel.0.try_clone()?)?;
    Ok(channel)
}

fn serve(library: &Path, tensorflow: Option<&Path>) -> io::Result<std::convert::Infallible> {
    let channel = connect()?;
    let opened = load::open(library, tensorflow).map_err(Greeting::Unloadable);
    let registered = opened.and_then(|opened| optimizer::register(opened, library));
    flush_c_streams();
    let optimizers = match registered {
        Ok(optimizers) => {
            let ops = api::ops::cache_registry().map(|list| Shared::new(&[list])).transpose()?;
            let infos = optimizers.iter().map(|optimizer| optimizer.info.clone()).collect();
            let registration = Registration { optimizers: infos, tensorflow_version: tensorflow::version() };
            channel.send(&Greeting::Loaded(registration), ops.as_slice())?;
            optimizers
        }
        Err(failure) => channel.send(&failure, &[]).map(|()| Vec::new())?,
    };
    answer(&channel, &optimizers)
}

fn answer(channel: &Channel, optimizers: &[Optimizer]) -> io::Result<std::convert::Infallible> {
    let mut context = None;
    loop {
        let (request, attachments) = channel.receive()?;
        match (request, &attachments[..], &context) {
            (Request::Begin, [functions, ops], _) => {
                api::ops::set_custom(&ops.bytes()?);
                context = Some(Arc::new(ModelContext::new(functions.bytes()?, ops.bytes()?)));
            }
            (Request::Optimize(task, splices), parts, Some(context)) if task.optimizer < optimizers.len() => {
                let item = Item::new(Bytes::from_owner(join(parts, &splices)?), task, context.clone());
                // The plugin gets its own copy, so the comparison stays valid even if it edits its input in place.
                let mut input = join(parts, &splices)?;
                let outcome =
                    optimizers[item.task.optimizer].run(&mut input, &item, |result| reply::of(&item.graph, result));
                let (reply, nodes) = outcome.unwrap_or_else(|cause| Ok((Reply::Failed(cause), None)))?;
                flush_c_streams();
                channel.send(&reply, nodes.as_slice())?;
            }
            _ => return Err(io::ErrorKind::InvalidData.into()),
        }
    }
}

/// Exits when the socket closes, which happens however the parent ends.
fn end_with_parent(socket: UnixStream) -> io::Result<()> {
    // A stopped process must be resumed in order to notice.
    set_parent_process_death_signal(Some(Signal::CONT))?;
    let (started, has_started) = mpsc::channel();
    thread::Builder::new().spawn(move || {
        let _ = started.send(());
        let _ = rustix::io::retry_on_intr(|| poll(&mut [PollFd::new(&socket, PollFlags::RDHUP)], None));
        end();
    })?;
    // Starting a thread takes the loader's lock, which a library that hangs while it loads would hold.
    has_started.recv().map_err(io::Error::other)
}

/// Runs none of the plugin's exit handlers, which could hang.
fn end() -> ! {
    let _ = kill_process_group(getpid(), Signal::KILL);
    process::abort()
}

/// The process is killed once it is not needed, which would lose the plugin's buffered output.
#[allow(unsafe_code)]
pub(crate) fn flush_c_streams() {
    // SAFETY: null stands for every stream.
    unsafe { libc::fflush(std::ptr::null_mut()) };
}
