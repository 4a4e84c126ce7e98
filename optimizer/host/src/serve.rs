//! The child's life: load the library, then answer requests until the parent is gone.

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
use grapline_verify::run::protocol::ENGINE_ARGUMENT;
use rustix::{
    event::{PollFd, PollFlags, poll},
    process::{Signal, getpid, kill_process_group, set_parent_process_death_signal, setsid},
};

use crate::{
    api, engine,
    item::{Item, Surroundings},
    load::{self, tensorflow},
    optimizer::{self, Optimizer},
    reply,
};

/// Returns at once unless this process was started to host a plugin or TensorFlow, and never if it was.
pub fn serve_if_asked() {
    let mut arguments = env::args_os().skip(1);
    let Some(role) = arguments.next().filter(|first| first == HOST_ARGUMENT || first == ENGINE_ARGUMENT) else {
        return;
    };
    let paths: Vec<_> = arguments.map(PathBuf::from).collect();
    let Err(error) = match &paths[..] {
        [] => return,
        [library, rest @ ..] if role == HOST_ARGUMENT => serve(library, rest.first().map(PathBuf::as_path)),
        _ => {
            engine::set_environment();
            connect().and_then(|channel| engine::serve(&channel, &paths))
        }
    };
    // A parent that is still there ends what the plugin has started. One that is gone leaves that to this process.
    if !matches!(error.kind(), UnexpectedEof | BrokenPipe | ConnectionReset) {
        eprintln!("error: the plugin's host cannot go on: {error}");
        process::exit(2);
    }
    end();
}

fn connect() -> io::Result<Channel> {
    let channel = Channel(io::stdin().as_fd().try_clone_to_owned()?.into());
    rustix::stdio::dup2_stdin(File::open("/dev/null")?)?;
    // Whatever the plugin starts joins this process's group, and so ends with it.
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
            let ops = api::ops::settle().map(|list| Shared::new(&[list])).transpose()?;
            let infos = optimizers.iter().map(|optimizer| optimizer.info.clone()).collect();
            let registration = Registration { optimizers: infos, tensorflow_version: tensorflow::version() };
            channel.send(&Greeting::Loaded(registration), ops.as_slice())?;
            optimizers
        }
        Err(refusal) => channel.send(&refusal, &[]).map(|()| Vec::new())?,
    };
    answer(&channel, &optimizers)
}

fn answer(channel: &Channel, optimizers: &[Optimizer]) -> io::Result<std::convert::Infallible> {
    let mut surroundings = None;
    loop {
        let (request, attachments) = channel.receive()?;
        match (request, &attachments[..], &surroundings) {
            (Request::Begin, [functions, ops], _) => {
                api::ops::set_custom(&ops.bytes()?);
                surroundings = Some(Arc::new(Surroundings::new(functions.bytes()?, ops.bytes()?)));
            }
            (Request::Optimize(task, splices), parts, Some(surroundings)) if task.optimizer < optimizers.len() => {
                let item = Item::new(Bytes::from_owner(join(parts, &splices)?), task, surroundings.clone());
                // The plugin's own copy, so that the comparison holds even if it edits that in place.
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

/// However the parent ends, its side of the socket closes.
fn end_with_parent(socket: UnixStream) -> io::Result<()> {
    // A process that was stopped has to go on in order to notice.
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

/// The process is killed once it is not needed, and would take what the plugin printed with it.
#[allow(unsafe_code)]
pub(crate) fn flush_c_streams() {
    // SAFETY: null stands for every stream.
    unsafe { libc::fflush(std::ptr::null_mut()) };
}
