//! The seccomp filters: which sockets a command may make, and the system calls that no build or test needs.

use std::collections::BTreeMap;

use libc::c_long;
use seccompiler::{
    BackendError, BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter,
    SeccompRule,
};

/// On x86-64, a call has a second number with this bit.
const X32: c_long = 0x4000_0000;

/// The calls that are always refused: keyrings hold secrets, and the rest widen the kernel's attack surface.
const ALWAYS_REFUSED: [c_long; 6] = [
    libc::SYS_add_key,
    libc::SYS_keyctl,
    libc::SYS_request_key,
    libc::SYS_bpf,
    libc::SYS_perf_event_open,
    libc::SYS_userfaultfd,
];
/// The IPC calls, which are refused without namespaces, since they would reach the user's other processes.
const IPC: [c_long; 13] = [
    libc::SYS_shmget,
    libc::SYS_shmat,
    libc::SYS_shmctl,
    libc::SYS_msgget,
    libc::SYS_msgsnd,
    libc::SYS_msgrcv,
    libc::SYS_msgctl,
    libc::SYS_semget,
    libc::SYS_semop,
    libc::SYS_semtimedop,
    libc::SYS_semctl,
    libc::SYS_mq_open,
    libc::SYS_mq_unlink,
];
/// The calls whose arguments no filter can inspect. They fail as if missing, so that programs fall back to older calls.
const UNFILTERABLE: [c_long; 2] = [libc::SYS_clone3, libc::SYS_io_uring_setup];

/// A call is refused if any of its rules holds, or if it has none.
type Refused = BTreeMap<c_long, Vec<SeccompRule>>;

pub(super) fn programs(
    has_network: bool,
    has_namespaces: bool,
    guards_sockets: bool,
) -> Result<[BpfProgram; 2], BackendError> {
    let when = |argument, test, value: i32| {
        SeccompCondition::new(argument, SeccompCmpArgLen::Dword, test, value as u64)
    };
    let only = |condition| SeccompRule::new(vec![condition?]);
    let mut refused = Refused::from(ALWAYS_REFUSED.map(|call| (call, Vec::new())));

    let mut families = Vec::from_iter(guards_sockets.then_some(libc::AF_UNIX));
    if has_network || has_namespaces {
        families.extend([libc::AF_INET, libc::AF_INET6, libc::AF_NETLINK]);
    }
    let is_none_of_them: Vec<_> =
        families.iter().map(|it| when(0, SeccompCmpOp::Ne, *it)).collect::<Result<_, _>>()?;
    let other_family = (!families.is_empty()).then(|| SeccompRule::new(is_none_of_them)).transpose()?;
    refused.insert(libc::SYS_socket, Vec::from_iter(other_family));
    if !guards_sockets {
        // A datagram socket of a pair can still send to any socket that has a path. `SOCK_RAW` makes the same kind.
        let of_type = |kind| only(when(1, SeccompCmpOp::MaskedEq(0xf), kind));
        refused.insert(libc::SYS_socketpair, vec![of_type(libc::SOCK_DGRAM)?, of_type(libc::SOCK_RAW)?]);
    }
    let new_user = only(when(0, SeccompCmpOp::MaskedEq(libc::CLONE_NEWUSER as u64), libc::CLONE_NEWUSER))?;
    refused.extend([libc::SYS_clone, libc::SYS_unshare].map(|call| (call, vec![new_user.clone()])));
    if !has_namespaces {
        refused.extend(IPC.map(|call| (call, Vec::new())));
        refused.insert(libc::SYS_prlimit64, vec![only(when(0, SeccompCmpOp::Ne, 0))?]);
    }
    let missing = Refused::from(UNFILTERABLE.map(|call| (call, Vec::new())));
    Ok([compile(refused, libc::EPERM)?, compile(missing, libc::ENOSYS)?])
}

fn compile(refused: Refused, error: i32) -> Result<BpfProgram, BackendError> {
    let spellings =
        refused.into_iter().flat_map(|(call, rules)| [(call | X32, rules.clone()), (call, rules)]);
    let refusal = SeccompAction::Errno(error as u32);
    let architecture = std::env::consts::ARCH.try_into()?;
    SeccompFilter::new(spellings.collect(), SeccompAction::Allow, refusal, architecture)?.try_into()
}
