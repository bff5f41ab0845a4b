//! Gives a command processes, mounts and a network of its own.
#![allow(unsafe_code, reason = "no safe wrapper has `unshare` or this `ioctl`")]

use std::ffi::CStr;
use std::io;
use std::net::{Ipv4Addr, TcpListener};
use std::os::fd::{AsFd, AsRawFd};

use rustix::fs::{Mode, OFlags, open};
use rustix::mount::{MountPropagationFlags, mount_change};
use rustix::net::{AddressFamily, SocketType, socket};
use rustix::process::{getegid, geteuid};
use rustix::thread::{UnshareFlags, unshare_unsafe};

use super::lifeline::ReaperEnd;
use crate::Network;

/// How the host gets the right to create namespaces.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum NamespaceAccess {
    /// With root's own rights, which keeps the owners of all files visible.
    Privileged,
    /// Through a new user namespace.
    User,
}

pub(super) struct Namespaces {
    access: NamespaceAccess,
    /// The contents of `uid_map` and `gid_map`, which map the user and the group to themselves.
    id_maps: [String; 2],
    network: Network,
}

impl Namespaces {
    pub fn new(access: NamespaceAccess, network: Network) -> Self {
        let id_maps = [geteuid().as_raw(), getegid().as_raw()].map(|id| format!("{id} {id} 1"));
        Self { access, id_maps, network }
    }

    /// Creates the namespaces, except that for mounts. Runs in the reaper, whose next child is their first process.
    pub fn enter(&self, lifeline: &ReaperEnd) -> io::Result<()> {
        let mut flags = UnshareFlags::NEWPID | UnshareFlags::NEWIPC;
        flags.set(UnshareFlags::NEWUSER, self.access == NamespaceAccess::User);
        flags.set(UnshareFlags::NEWNET, self.network != Network::Host);
        unshare(flags)?;
        if self.access == NamespaceAccess::User {
            write(c"/proc/self/setgroups", b"deny")?;
            write(c"/proc/self/uid_map", self.id_maps[0].as_bytes())?;
            write(c"/proc/self/gid_map", self.id_maps[1].as_bytes())?;
        }
        if self.network != Network::Host {
            bring_up_loopback()?;
        }
        if let Network::Through(port) = self.network {
            // A socket stays in the namespace where it was made, whoever holds it.
            lifeline.send_listener(TcpListener::bind((Ipv4Addr::LOCALHOST, port))?.as_fd())?;
        }
        Ok(())
    }
}

/// Runs in the command. Its mounts are then its own.
pub(super) fn unshare_mounts() -> io::Result<()> {
    unshare(UnshareFlags::NEWNS)?;
    Ok(mount_change(c"/", MountPropagationFlags::PRIVATE | MountPropagationFlags::REC)?)
}

pub(super) fn write(path: &CStr, text: &[u8]) -> io::Result<()> {
    rustix::io::write(open(path, OFlags::WRONLY | OFlags::CLOEXEC, Mode::empty())?, text)?;
    Ok(())
}

fn unshare(flags: UnshareFlags) -> io::Result<()> {
    // SAFETY: the table of descriptors is not among what is unshared.
    Ok(unsafe { unshare_unsafe(flags) }?)
}

/// Brings up the loopback interface, since tests often start servers of their own.
fn bring_up_loopback() -> io::Result<()> {
    let socket = socket(AddressFamily::INET, SocketType::DGRAM, None)?;
    // SAFETY: zeroes are a valid `ifreq`, and it outlives the call.
    let status = unsafe {
        let mut request: libc::ifreq = std::mem::zeroed();
        request.ifr_name[..2].copy_from_slice(&[b'l' as _, b'o' as _]);
        request.ifr_ifru.ifru_flags = libc::IFF_UP as _;
        libc::ioctl(socket.as_raw_fd(), libc::SIOCSIFFLAGS as _, &raw const request)
    };
    if status == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}
