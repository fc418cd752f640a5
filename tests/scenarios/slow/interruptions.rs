//! Whatever stops a run, at whatever moment, the same command run again finishes the job.

use crate::support::Lab;
use std::time::{Duration, Instant};

#[derive(Clone, Copy, Debug)]
enum Fault {
    Kill,
    CutLink,
    CutPower,
}

/// Steps as the progress lines name them, with their usual milliseconds.
type Steps = &'static [(&'static str, u64)];

/// Each host, its command and its steps.
#[rustfmt::skip]
const STEPS: [(&str, &str, Steps); 2] = [
    ("m1", "setup-master m1", &[
        ("set up the kernel", 100), ("install ", 1500), ("configure containerd", 600), ("pull images", 3000),
        ("run kubeadm init", 11000), ("add the cluster to", 100), ("set up the pod bridge", 1000), ("wait for Ready", 200),
        ("route to the other", 200),
    ]),
    ("w1", "setup-workers --master m1 w1", &[
        ("set up the kernel", 100), ("install ", 1500), ("configure containerd", 600), ("pull images", 1000),
        ("run kubeadm join", 1500), ("set up the pod bridge", 2000), ("wait for Ready", 200), ("route to the other", 200),
    ]),
];

/// Starts `command`, and strikes `delay` after `step` begins. False if the run was past that step.
fn strike(lab: &Lab, host: &str, command: &str, step: &str, delay: Duration, fault: Fault) -> bool {
    lab.shell.remove_path("progress").unwrap();
    lab.shell.remove_path("kill").unwrap();
    let run = lab.spawn(&format!(
        "k8s-cluster {command} --connect-timeout 0 --ssh-option ServerAliveInterval=1 --ssh-option ServerAliveCountMax=5 2>progress &
        while kill -0 $! 2>/dev/null; do if [[ -e kill ]]; then kill -9 $!; fi; sleep 0.01; done"
    ));
    let progress = || lab.shell.read_file("progress").unwrap_or_default();
    while !progress().contains(&format!("{host}: {step}")) {
        if run.is_finished() {
            assert!(!progress().contains("error"), "a run after a fault failed by itself:\n{}", progress());
            return false;
        }
        std::thread::sleep(Duration::from_millis(5));
    }
    std::thread::sleep(delay);
    let cut = "INPUT -p tcp --dport 22 -j DROP";
    match fault {
        Fault::Kill => lab.shell.write_file("kill", "").unwrap(),
        Fault::CutLink => drop(lab.root(host, &format!("iptables -w -I {cut}"))),
        Fault::CutPower => drop(lab.control(&format!("stop {host}"))),
    }
    // A run that is only waiting would ride out the fault, and leave no later step to strike.
    let patience = Instant::now() + Duration::from_secs(if matches!(fault, Fault::CutLink) { 7 } else { 3 });
    while !run.is_finished() && Instant::now() < patience {
        std::thread::sleep(Duration::from_millis(50));
    }
    lab.shell.write_file("kill", "").unwrap();
    run.join().unwrap();
    match fault {
        Fault::Kill => {}
        Fault::CutLink => drop(lab.root(host, &format!("iptables -w -D {cut}"))),
        Fault::CutPower => drop(lab.control(&format!("start {host}"))),
    }
    true
}

/// Builds one cluster, striking every step once on the way. `choose` picks the delay and the fault.
fn build_under_fire(mut choose: impl FnMut(u64) -> (u64, Fault)) {
    let lab = Lab::up("m1 w1");
    for (host, command, steps) in STEPS {
        let mut strikes = 0;
        for (step, usual) in steps {
            let (delay, fault) = choose(*usual);
            println!("{fault:?} {delay} ms into {host}: {step}");
            strikes += usize::from(strike(&lab, host, command, step, Duration::from_millis(delay), fault));
        }
        assert!(strikes >= 4, "only {strikes} of {host}'s steps were struck; have their names changed?");
        lab.sh(&format!("k8s-cluster {command}")).ok();
    }
    lab.sh("k8s-cluster up --master m1 w1 --verify --json").ok().outcomes("m1=unchanged w1=unchanged");
}

#[test]
#[ignore = "needs the lab"]
fn killed_at_each_step() {
    build_under_fire(|_| (0, Fault::Kill));
}

#[test]
#[ignore = "needs the lab"]
fn link_cut_at_each_step() {
    build_under_fire(|_| (0, Fault::CutLink));
}

#[test]
#[ignore = "needs the lab"]
fn power_cut_at_each_step() {
    build_under_fire(|_| (0, Fault::CutPower));
}

#[test]
#[ignore = "needs the lab"]
fn struck_at_seeded_random_moments() {
    let mut random =
        fastrand::Rng::with_seed(std::env::var("LAB_SEED").map_or(1, |seed| seed.parse().unwrap()));
    build_under_fire(|usual| {
        (random.u64(..usual), random.choice([Fault::Kill, Fault::CutLink, Fault::CutPower]).unwrap())
    });
}

#[test]
#[ignore = "needs the lab"]
fn signals_leave_nothing_behind_and_runs_take_turns() {
    let lab = Lab::up("m1 w1 w2");
    lab.sh("k8s-cluster setup-master m1").ok();
    lab.use_cluster("m1");
    lab.root("w1", "printf '#!/bin/sh\n[ $1 = join ] || exit 1; touch /run/joining; exec sleep 777\n' >/usr/local/sbin/kubeadm; chmod +x /usr/local/sbin/kubeadm");
    let tokens =
        "kubectl -n kube-system get secrets --field-selector type=bootstrap.kubernetes.io/token -o name";
    let stuck_join = format!(
        "ssh w1 sudo rm -f /run/joining; k8s-cluster setup-workers --master m1 w1 & run=$!
        timeout 120 sh -c 'until ssh w1 test -e /run/joining; do sleep 0.2; done'; {tokens} | grep -q bootstrap-token"
    );

    lab.sh(&format!(
        "{stuck_join}
        ! grep -aE '[a-z0-9]{{6}}\\.[a-z0-9]{{16}}' /proc/[0-9]*/cmdline || exit 9
        k8s-cluster setup-workers --master m1 w1 --timeout 2s || echo second run: $?
        kill -INT $run; wait $run || echo first run: $?; echo ssh left: $(pgrep -cx ssh)"
    ))
    .says("still busy with k8s-cluster on operator, pid ")
    .says("(run kubeadm join)")
    .says("second run: 4")
    .says("first run: 130")
    .says("ssh left: 0");
    lab.assert_no_tokens();
    lab.root("w1", "! pgrep -f 'sleep 77[7]' && flock -n /run/k8s-cluster.lock true");

    lab.sh(&format!(
        "{stuck_join}; kill -KILL $run; timeout 30 sh -c 'while pgrep -x -r S,R ssh; do sleep 0.1; done'"
    ))
    .ok();
    lab.eventually(&format!("[[ -z $({tokens}) ]]"));
    lab.root("w1", "flock -w 10 /run/k8s-cluster.lock rm /usr/local/sbin/kubeadm");

    let both = "k8s-cluster setup-workers --master m1 w1 w2";
    lab.sh(&format!("{both} & {both}; wait $!")).ok().says("waiting for k8s-cluster on operator");
    assert_eq!(lab.nodes(), "m1=True w1=True w2=True");
}
