//! Messages between the two processes.

use std::{
    io::{self, IoSlice, IoSliceMut},
    mem::MaybeUninit,
    os::{fd::AsFd, unix::net::UnixStream},
};

use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer, SendAncillaryMessage, SendFlags,
    recvmsg, sendmsg,
};
use serde::{Serialize, de::DeserializeOwned};

use super::Shared;

/// Enough for a message and its attachments.
const SPACE: usize = rustix::cmsg_space!(ScmRights(4));

/// The socket carries one byte for each message, and the rest is in shared memory. So sending never blocks on the
/// receiver, and a message never arrives in part.
pub struct Channel(pub UnixStream);

impl Channel {
    pub fn send(&self, message: &impl Serialize, attachments: &[Shared]) -> io::Result<()> {
        let message = Shared::new(&[serde_json::to_vec(message)?])?;
        let descriptors: Vec<_> = [&message].into_iter().chain(attachments).map(Shared::as_fd).collect();
        let mut space = [MaybeUninit::uninit(); SPACE];
        let mut control = SendAncillaryBuffer::new(&mut space);
        assert!(control.push(SendAncillaryMessage::ScmRights(&descriptors)), "a message has few attachments");
        rustix::io::retry_on_intr(|| sendmsg(&self.0, &[IoSlice::new(&[0])], &mut control, SendFlags::NOSIGNAL))?;
        Ok(())
    }

    pub fn receive<T: DeserializeOwned>(&self) -> io::Result<(T, Vec<Shared>)> {
        let (mut byte, mut space) = ([0], [MaybeUninit::uninit(); SPACE]);
        let mut control = RecvAncillaryBuffer::new(&mut space);
        let receive = || recvmsg(&self.0, &mut [IoSliceMut::new(&mut byte)], &mut control, RecvFlags::CMSG_CLOEXEC);
        if rustix::io::retry_on_intr(receive)?.bytes == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        let Some(RecvAncillaryMessage::ScmRights(descriptors)) = control.drain().next() else {
            return Err(io::ErrorKind::InvalidData.into());
        };
        let mut parts = descriptors.map(|descriptor| Shared(descriptor.into()));
        let message = parts.next().ok_or(io::ErrorKind::InvalidData)?.bytes()?;
        Ok((serde_json::from_slice(&message)?, parts.collect()))
    }
}
