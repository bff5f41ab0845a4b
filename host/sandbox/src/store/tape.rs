//! What an instance keeps while its call is recorded or replayed.
//!
//! A recording has a line for each call to the host: `INTERFACE#FUNCTION [ARGUMENTS]`, a tab, and the results, both in
//! JSON. A line without results is where the guest was stopped.

mod player;

use std::collections::HashMap;

use toolcell_catalog::Call;
use toolcell_catalog::internal::{Recorder, Share, TapingExt};
use wasmtime::component::Instance;
use wasmtime::format_err;

pub(crate) use self::player::{Departed, Player, Reply};

/// The number of the handle to a call's context.
pub(crate) const CONTEXT: u32 = 0;
/// Handles from this number on came from a call that is not recorded, such as for standard output.
const FIRST_LIVE_HANDLE: u32 = 1 << 31;

pub(crate) struct Tape {
    pub mode: Mode,
    /// The instance through which the guest's calls reach the host.
    pub proxy: Instance,
    /// Counts the values of the guest's latest call to the host, if they are large.
    pub values: Option<Share>,
    /// The proxy's handle for each of the guest's.
    handles: HashMap<u32, u32>,
    next_handle: u32,
    next_live_handle: u32,
    /// The fuel that the guest's own code burnt before its latest call to the host.
    own_fuel: u64,
    /// The fuel that the store had burnt when the guest last went on. `None` while it is in the host.
    resumed_at: Option<u64>,
}

pub(crate) enum Mode {
    Record(Recorder),
    Replay(Player),
}

pub(crate) fn is_live(handle: u32) -> bool {
    handle >= FIRST_LIVE_HANDLE
}

impl Tape {
    /// `context` is the proxy's handle to the call's context, and `burnt` the fuel that the store has burnt.
    pub fn new(mode: Mode, proxy: Instance, context: Option<u32>, burnt: u64) -> Self {
        Self {
            mode,
            proxy,
            values: None,
            handles: context.map(|handle| (CONTEXT, handle)).into_iter().collect(),
            next_handle: CONTEXT + 1,
            next_live_handle: FIRST_LIVE_HANDLE,
            own_fuel: 0,
            resumed_at: Some(burnt),
        }
    }

    /// Returns the recorder, unless this is a replay or the recording has been given up.
    pub fn recorder(&mut self) -> Option<&mut Recorder> {
        match &mut self.mode {
            Mode::Record(recorder) if !recorder.is_given_up() => Some(recorder),
            _ => None,
        }
    }

    /// Numbers a handle that the proxy has been given.
    pub fn add_handle(&mut self, in_proxy: u32, is_live: bool) -> wasmtime::Result<u32> {
        let next = if is_live { &mut self.next_live_handle } else { &mut self.next_handle };
        let handle = *next;
        *next = handle
            .checked_add(1)
            .filter(|it| *it != FIRST_LIVE_HANDLE)
            .ok_or_else(|| format_err!("it made too many handles"))?;
        self.handles.insert(handle, in_proxy);
        Ok(handle)
    }

    /// Returns the proxy's handle for one of the guest's, which is forgotten if the guest gives it away.
    pub fn proxy_handle(&mut self, handle: u32, is_given_away: bool) -> wasmtime::Result<u32> {
        let found =
            if is_given_away { self.handles.remove(&handle) } else { self.handles.get(&handle).copied() };
        found.ok_or_else(|| format_err!("it used a handle that the host does not know"))
    }

    /// Stops counting fuel as the guest's own.
    pub fn pause(&mut self, burnt: u64) {
        self.own_fuel += self.resumed_at.take().map_or(0, |then| burnt - then);
    }

    pub fn resume(&mut self, burnt: u64) {
        self.resumed_at = Some(burnt);
    }

    /// Hands the call its recording, or the report of its replay.
    pub fn finish(mut self, call: &Call, burnt: u64) {
        let is_in_host = self.resumed_at.is_none();
        self.pause(burnt);
        match self.mode {
            Mode::Record(mut recorder) => {
                if is_in_host {
                    recorder.end_line();
                }
                call.note_recorded(recorder, self.own_fuel);
            }
            Mode::Replay(player) => player.finish(call, self.own_fuel),
        }
    }
}
