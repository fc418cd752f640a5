//! What can be seen of the traffic on the lab's switch.

use super::{Lab, Run};
use serde::Deserialize;
use std::ops::Range;
use std::thread::JoinHandle;

pub struct Capture<'a> {
    lab: &'a Lab,
    program: JoinHandle<Run>,
}

#[derive(Debug, Deserialize)]
pub struct Traffic {
    /// Those that some packet held.
    pub markers: Vec<String>,
    /// Of TCP: the source's address and port, the target's address, and the number of bytes.
    flows: Vec<(String, u16, String, u64)>,
}

impl<'a> Capture<'a> {
    pub fn start(lab: &'a Lab, markers: &[&str]) -> Capture<'a> {
        let markers = shlex::try_join(markers.iter().copied()).unwrap();
        let program = lab.spawn(&format!("python3 {} {markers}", Lab::fixture("capture.py")));
        lab.eventually("test -e capturing");
        Capture { lab, program }
    }

    /// Fails if the capture missed a packet.
    #[track_caller]
    pub fn finish(self) -> Traffic {
        self.lab.sh("rm capturing").ok();
        serde_json::from_str(&self.program.join().unwrap().ok().stdout).unwrap()
    }
}

impl Traffic {
    pub fn bytes(&self, from: &str, ports: Range<u16>, to: &str) -> u64 {
        let flows = self.flows.iter();
        flows
            .filter(|(source, port, target, _)| {
                source == from && ports.contains(port) && target == to
            })
            .map(|(.., bytes)| bytes)
            .sum()
    }
}
