//! One process of `test-receiver` or of the gateway.

use std::{net::SocketAddr, process::Stdio};

use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, kill_process, waitid};
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    process::{Child, Command},
};

use crate::wait::{soon, until};

/// It is killed when dropped.
#[derive(Debug)]
pub struct Replica {
    child: Child,
    /// Where it listens.
    pub address: SocketAddr,
}

impl Replica {
    /// Waits until the program says where it listens. `None` if it ends first.
    pub async fn start(command: &mut Command) -> Option<Self> {
        let mut child = command.kill_on_drop(true).stdout(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
        let line = soon("the receiver to start", lines.next_line()).await.unwrap()?;
        Some(Self { child, address: line.strip_prefix("listening on ").unwrap().parse().unwrap() })
    }

    fn id(&self) -> u32 {
        self.child.id().expect("a process that has not been reaped")
    }

    /// The most bytes of memory that it has held.
    #[cfg(target_os = "linux")]
    pub fn peak_memory(&self) -> usize {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.id())).unwrap();
        let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
        line.trim().strip_suffix(" kB").unwrap().parse::<usize>().unwrap() << 10
    }

    /// Makes its writes to any file fail from this offset on, or lifts that limit.
    #[cfg(target_os = "linux")]
    pub fn limit_files_to(&self, bytes: Option<u64>) {
        use rustix::process::{Resource, Rlimit, getrlimit, prlimit};

        let usual = getrlimit(Resource::Fsize);
        let limit = Rlimit { current: bytes.or(usual.current), ..usual };
        prlimit(Some(self.pid()), Resource::Fsize, limit).unwrap();
    }

    /// Sends it a signal.
    pub fn signal(&self, signal: Signal) {
        kill_process(self.pid(), signal).unwrap();
    }

    fn pid(&self) -> Pid {
        Pid::from_raw(self.id().try_into().unwrap()).unwrap()
    }

    /// Sends SIGSTOP, and waits until every thread has stopped.
    pub async fn freeze(&self) {
        self.signal(Signal::STOP);
        let stopped =
            || waitid(WaitId::Pid(self.pid()), WaitIdOptions::STOPPED | WaitIdOptions::NOHANG);
        until("the receiver to freeze", async || stopped().unwrap().is_some()).await;
    }

    /// Sends SIGKILL, and waits until it has gone.
    pub async fn kill(&mut self) {
        assert_eq!(self.child.try_wait().unwrap(), None, "the receiver ended by itself");
        self.child.kill().await.unwrap();
    }

    /// Waits until it has exited with 0.
    pub async fn exits_cleanly(&mut self) {
        let status = soon("the receiver to exit", self.child.wait()).await.unwrap();
        assert_eq!(status.code(), Some(0));
    }
}
