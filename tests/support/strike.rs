//! Faults that end a run in the middle of a step.

use super::Lab;
use std::time::Duration;

#[derive(Clone, Copy, Debug)]
pub enum Fault {
    Kill,
    CutLink,
    CutPower,
}

/// As `try_strike`, but it fails if the run never comes to that step.
#[track_caller]
pub fn strike(lab: &Lab, host: &str, command: &str, step: &str, delay: Duration, fault: Fault) {
    let is_struck = try_strike(lab, host, command, step, delay, fault);
    assert!(is_struck, "{host}: {step:?} was never struck");
}

/// Starts `command`, and strikes `delay` after `step` begins. Returns false if the run succeeds without that step.
///
/// The tool is frozen from the start of the step until the fault, while the host works on. Otherwise a step that
/// took less than `delay` would let the run go past the next ones, and leave them nothing to strike.
pub fn try_strike(
    lab: &Lab,
    host: &str,
    command: &str,
    step: &str,
    delay: Duration,
    fault: Fault,
) -> bool {
    // How long the tool then has to notice the fault. A run that is only waiting would ride it out.
    let notice = match fault {
        Fault::Kill => "",
        Fault::CutLink => "kill -CONT $run; timeout 7 tail --pid $run -s 0.1 -f /dev/null || true",
        Fault::CutPower => "kill -CONT $run; timeout 3 tail --pid $run -s 0.1 -f /dev/null || true",
    };
    let awaited = format!("{host}: {step}");
    let awaited = shlex::try_quote(&awaited).unwrap();
    lab.sh("rm -f progress frozen struck; mkfifo progress").ok();
    let run = lab.spawn(&format!(
        r#"k8s-cluster {command} --connect-timeout 0 --ssh-option ServerAliveInterval=1 --ssh-option ServerAliveCountMax=5 2>progress &
        run=$!
        renice -n -20 $$
        exec <progress
        until [[ $line == *{awaited}* ]]; do read -r line || {{ wait $run; exit; }}; echo "$line"; done
        sleep 0.01 # for the step to reach the host
        kill -STOP $run; touch frozen
        timeout 120 sh -c 'until [ -e struck ]; do sleep 0.02; done'
        {notice}
        kill -KILL $run || true"#
));
    // The script's own deadline ends this wait.
    while !lab.shell.path_exists("frozen") {
        if run.is_finished() {
            run.join().unwrap().ok();
            return false;
        }
        std::thread::sleep(Duration::from_millis(5));
    }
    std::thread::sleep(delay);
    let cut = "INPUT -p tcp --dport 22 -j DROP";
    match fault {
        Fault::Kill => {}
        Fault::CutLink => drop(lab.root(host, &format!("iptables -w -I {cut}"))),
        Fault::CutPower => drop(lab.control(&format!("stop {host}"))),
    }
    lab.write("struck", "");
    run.join().unwrap().ok();
    match fault {
        Fault::Kill => {}
        Fault::CutLink => drop(lab.root(host, &format!("iptables -w -D {cut}"))),
        Fault::CutPower => drop(lab.control(&format!("start {host}"))),
    }
    true
}

/// Whether the strike of this index is to be made. LAB_STRIKES, such as `2/5`, chooses the second of every five.
pub fn chosen_part() -> impl Fn(usize) -> bool {
    let strikes = std::env::var("LAB_STRIKES").unwrap_or("1/1".into());
    let (chosen, parts) = strikes.split_once('/').expect("LAB_STRIKES is PART/PARTS");
    let parts: usize = parts.parse().unwrap();
    let chosen: Vec<usize> = chosen
        .split(',')
        .map(|part| part.parse().unwrap())
        .collect();
    assert!(
        chosen.iter().all(|part| (1..=parts).contains(part)),
        "there is no part {strikes}"
    );
    move |index| chosen.contains(&(index % parts + 1))
}
