//! The steps that one command sent, in the order of their arrival.

use super::step::Step;

#[derive(Clone, Debug)]
pub struct Entry {
    pub host: String,
    pub step: Step,
    /// How many steps had arrived when this one was answered.
    pub ended: Option<usize>,
}

#[derive(Clone, Debug, Default)]
pub struct Log {
    pub entries: Vec<Entry>,
    /// The command line of each ssh, scp and ssh-keygen that was started.
    pub programs: Vec<String>,
}

impl Log {
    /// The positions of the steps that `what` names, as in `w1: run kubeadm join`. The host may be `*`, and the
    /// name may end in one.
    pub fn find(&self, what: &str) -> Vec<usize> {
        let positions = 0..self.entries.len();
        positions
            .filter(|index| matches(what, &self.entries[*index].host, &self.entries[*index].step))
            .collect()
    }

    pub fn count(&self, what: &str) -> usize {
        self.find(what).len()
    }

    /// The command line of each attempt to open a session on this host.
    pub fn logins(&self, host: &str) -> Vec<&String> {
        let ending = format!(" {host} /bin/sh");
        self.programs
            .iter()
            .filter(|line| line.ends_with(&ending))
            .collect()
    }

    /// The only step that `what` names.
    #[track_caller]
    pub fn step(&self, what: &str) -> &Step {
        let found = self.find(what);
        assert!(found.len() == 1, "expected one {what:?} in:\n{self}");
        &self.entries[found[0]].step
    }

    /// The names of the steps that changed something through this host, or with `*` through any.
    /// The working test leaves nothing, so its pods do not count.
    pub fn changes(&self, host: &str) -> Vec<&str> {
        let steps = self
            .find(&format!("{host}: *"))
            .into_iter()
            .map(|index| &self.entries[index].step);
        steps
            .filter(|step| step.is_change() && !step.name.contains(" test pod"))
            .map(|step| step.name.as_str())
            .collect()
    }

    /// The host of each step of this name, in order.
    pub fn hosts_of(&self, name: &str) -> Vec<&str> {
        let found = self.find(&format!("*: {name}"));
        found
            .into_iter()
            .map(|index| self.entries[index].host.as_str())
            .collect()
    }

    /// That each of these was sent, and that every step it names had ended before any that the next names began.
    #[track_caller]
    pub fn assert_order(&self, order: &[&str]) {
        for pair in order.windows(2) {
            let earlier = self.find(pair[0]);
            let later = self.find(pair[1]);
            let has_ended = |index: &usize| {
                self.entries[*index]
                    .ended
                    .is_some_and(|ended| ended <= later[0])
            };
            let holds = !earlier.is_empty() && !later.is_empty() && earlier.iter().all(has_ended);
            assert!(
                holds,
                "expected {:?} to end before {:?} in:\n{self}",
                pair[0], pair[1]
            );
        }
    }

    #[track_caller]
    pub fn assert_none(&self, what: &str) {
        assert!(self.count(what) == 0, "expected no {what:?} in:\n{self}");
    }

    #[track_caller]
    pub fn assert_no_change(&self) {
        assert!(
            self.changes("*").is_empty(),
            "expected no change in:\n{self}"
        );
    }
}

pub fn matches(what: &str, host: &str, step: &Step) -> bool {
    let (wanted_host, name) = what.split_once(": ").expect("HOST: STEP");
    (wanted_host == "*" || wanted_host == host) && step.is(name)
}

impl std::fmt::Display for Log {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        for Entry { host, step, .. } in &self.entries {
            writeln!(out, "{host}: {}", step.name)?;
        }
        Ok(())
    }
}
