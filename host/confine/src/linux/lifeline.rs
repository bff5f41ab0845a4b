//! The socket between the host and a reaper. The host ends a process over it, and hears how its start went.

use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{BorrowedFd, OwnedFd};

use rustix::io::Errno;
use rustix::net::{
    AddressFamily, RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, SocketFlags, SocketType, recvmsg, send, sendmsg, socketpair,
};

use crate::Started;

const LISTENER: u8 = b'n';
const NO_LAYER: u8 = b'l';
const TERMINATE: u8 = b't';

/// Dropping this kills the process and all that it started. So does the host's death.
pub struct Lifeline(OwnedFd);

/// The reaper's end. Its methods run after the fork, and do not allocate.
pub(super) struct ReaperEnd(pub OwnedFd);

pub(super) fn pair() -> io::Result<(Lifeline, ReaperEnd)> {
    let (host, reaper) = socketpair(AddressFamily::UNIX, SocketType::SEQPACKET, SocketFlags::CLOEXEC, None)?;
    Ok((Lifeline(host), ReaperEnd(reaper)))
}

impl Lifeline {
    /// Tells how the start went. Call it once, after the command has been spawned.
    pub fn started(&self) -> io::Result<Started> {
        let mut started = Started::default();
        loop {
            let (mut kind, mut space) = ([0], [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))]);
            let mut attached = RecvAncillaryBuffer::new(&mut space);
            let flags = RecvFlags::DONTWAIT | RecvFlags::CMSG_CLOEXEC;
            match recvmsg(&self.0, &mut [IoSliceMut::new(&mut kind)], &mut attached, flags) {
                Ok(message) if message.bytes > 0 => started.lacks_layer |= kind == [NO_LAYER],
                Ok(_) | Err(Errno::AGAIN) => return Ok(started),
                Err(error) => return Err(error.into()),
            }
            if let Some(RecvAncillaryMessage::ScmRights(mut sockets)) = attached.drain().next() {
                started.listener = sockets.next().map(Into::into);
            }
        }
    }

    /// Sends SIGTERM to the process's group.
    pub fn terminate(&self) {
        let _ = send(&self.0, &[TERMINATE], SendFlags::DONTWAIT | SendFlags::NOSIGNAL);
    }
}

impl ReaperEnd {
    pub fn send_listener(&self, listener: BorrowedFd) -> io::Result<()> {
        let (sockets, mut space) = ([listener], [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))]);
        let mut attached = SendAncillaryBuffer::new(&mut space);
        attached.push(SendAncillaryMessage::ScmRights(&sockets));
        sendmsg(&self.0, &[IoSlice::new(&[LISTENER])], &mut attached, SendFlags::NOSIGNAL)?;
        Ok(())
    }

    pub fn report_missing_layer(&self) {
        let _ = send(&self.0, &[NO_LAYER], SendFlags::DONTWAIT | SendFlags::NOSIGNAL);
    }
}
