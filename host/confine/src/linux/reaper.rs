//! The reaper: a process between the host and a command, which makes sure that none of the command's processes lives
//! on.
//!
//! The reaper adopts the command's orphans, so a new session or a double fork is no way out. It kills them all when the
//! command exits, or when its lifeline closes: at a timeout, at a cancellation, or as the host dies.
#![allow(unsafe_code, reason = "only a forked child can enter namespaces, and adopt another's orphans")]

use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::process::CommandExt;
use std::process::Command;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{Mode, OFlags, open};
use rustix::process::{
    Pid, PidfdFlags, Resource, Rlimit, Signal, WaitOptions, getpid, getrlimit, kill_process,
    kill_process_group, pidfd_open, set_child_subreaper, set_parent_process_death_signal, setrlimit, setsid,
    wait, waitpid,
};

use super::lifeline::{self, Lifeline, ReaperEnd};
use super::memory::discard_heap;

/// How soon an orphan that has exited is reaped.
const POLL_INTERVAL: Timespec = Timespec { tv_sec: 0, tv_nsec: 50_000_000 };
/// The number of those intervals after which a command counts as long-lived.
const LONG_LIVED: u32 = 20;
const KILLED: i32 = 128 + libc::SIGKILL;

/// `outer` runs in the reaper before it forks, and `inner` in the command before it starts. Both run in a fork of a
/// process with threads, so they may make system calls and no more.
pub(super) fn install(
    command: &mut Command,
    has_namespace: bool,
    outer: impl Fn(&ReaperEnd) -> io::Result<()> + Send + Sync + 'static,
    mut inner: impl FnMut(&ReaperEnd) -> io::Result<()> + Send + Sync + 'static,
) -> io::Result<Lifeline> {
    let (lifeline, end) = lifeline::pair()?;
    let start = move || {
        setsid()?;
        // The reaper is a copy of the host, secrets and all.
        setrlimit(Resource::Core, Rlimit { current: Some(0), maximum: Some(0) })?;
        outer(&end)?;
        set_child_subreaper(Some(getpid()))?;
        // SAFETY: this process has one thread, and each side goes on with system calls alone.
        match unsafe { libc::fork() } {
            -1 => Err(io::Error::last_os_error()),
            child => Pid::from_raw(child).map_or_else(
                || detach().and_then(|()| inner(&end)),
                |child| run_reaper(child, has_namespace, &end),
            ),
        }
    };
    // SAFETY: `start` neither allocates nor takes a lock.
    unsafe { command.pre_exec(start) };
    Ok(lifeline)
}

fn detach() -> io::Result<()> {
    setsid()?;
    set_parent_process_death_signal(Some(Signal::KILL))?;
    // When memory runs out, the kernel should take the command and not the host.
    let _ = super::namespaces::write(c"/proc/self/oom_score_adj", b"1000");
    close_from(3, true);
    Ok(())
}

fn run_reaper(command: Pid, has_namespace: bool, lifeline: &ReaperEnd) -> ! {
    // SAFETY: the set is filled before it is read. With all blocked, none of the host's handlers runs here.
    unsafe {
        let mut signals = std::mem::zeroed();
        libc::sigfillset(&raw mut signals);
        libc::sigprocmask(libc::SIG_SETMASK, &raw const signals, std::ptr::null_mut());
    }
    let has_lifeline = rustix::stdio::dup2_stdin(&lifeline.0).is_ok();
    close_from(1, false);
    let code = if has_lifeline { await_end(command, has_namespace) } else { KILLED };
    let _ = kill_process_group(command, Signal::KILL);
    while kill_children() {}
    // SAFETY: it ends this process, without the host's handlers.
    unsafe { libc::_exit(code) }
}

fn await_end(command: Pid, has_namespace: bool) -> i32 {
    let (lifeline, mut rounds) = (rustix::stdio::stdin(), 0);
    let exited = pidfd_open(command, PidfdFlags::empty());
    loop {
        while let Ok(Some((child, status))) = wait(WaitOptions::NOHANG) {
            if child == command {
                return status.exit_status().unwrap_or(128 + status.terminating_signal().unwrap_or(0));
            }
        }
        let exited = exited.as_ref().map_or(lifeline, std::os::fd::AsFd::as_fd);
        let mut polled = [lifeline, exited].map(|it| PollFd::from_borrowed_fd(it, PollFlags::IN));
        // The first process of a namespace adopts the orphans in it, so nothing is left to look for.
        let is_idle = rounds >= LONG_LIVED && has_namespace && exited.as_raw_fd() != lifeline.as_raw_fd();
        let _ = poll(&mut polled, (!is_idle).then_some(&POLL_INTERVAL));
        if !polled[0].revents().is_empty() {
            // The host's only message asks for SIGTERM.
            match rustix::io::read(lifeline, &mut [0]) {
                Ok(1) => _ = kill_process_group(command, Signal::TERM),
                _ => return KILLED,
            }
        }
        rounds = rounds.saturating_add(1);
        if rounds == LONG_LIVED {
            // SAFETY: the reaper has one thread, never returns, and keeps all that it needs on its stack.
            unsafe { discard_heap() };
        }
    }
}

/// Kills and reaps the reaper's children, whose own children it then adopts. Returns false if there were none.
fn kill_children() -> bool {
    let mut list = [0; 4096];
    let file = open(c"/proc/thread-self/children", OFlags::RDONLY, Mode::empty());
    let length = file.and_then(|file| rustix::io::read(file, &mut list)).unwrap_or(0);
    // A space follows each id, so the last piece is empty or cut short.
    let ids = list[..length].rsplit(|byte| *byte == b' ').skip(1);
    let children = ids.filter_map(|id| Pid::from_raw(str::from_utf8(id).ok()?.parse().ok()?));
    children.clone().for_each(|child| _ = kill_process(child, Signal::KILL));
    children.filter(|child| waitpid(Some(*child), WaitOptions::empty()).is_ok()).count() > 0
}

fn close_from(first: i32, at_exec: bool) {
    let flags = if at_exec { libc::CLOSE_RANGE_CLOEXEC } else { 0 };
    // SAFETY: the reaper never again uses what it closes, and the command's descriptors stay open until it starts.
    unsafe {
        if libc::syscall(libc::SYS_close_range, first, u32::MAX, flags) != 0 {
            let end = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX).min(1 << 20);
            for descriptor in first..end as i32 {
                if at_exec {
                    libc::fcntl(descriptor, libc::F_SETFD, libc::FD_CLOEXEC)
                } else {
                    libc::close(descriptor)
                };
            }
        }
    }
}
