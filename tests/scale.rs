//! The benchmark of `make bench-scale`: what the tool itself spends on 200 scripted hosts, and on ten times as many.
//!
//! The clock would mostly show the stand-ins and the model, so it counts the tool's own processor time.

use crate::scripted::World;

/// Processor seconds, peak megabytes and steps.
type Cost = [f64; 3];

fn cost_of(world: &World, line: &str) -> Cost {
    let number = |word: &str| word.parse::<f64>().unwrap();
    let [mut seconds, mut megabytes] = [0.0; 2];
    let running = world.start(line);
    running.observe(|pid| {
        // Each file is gone or empty once the process has ended.
        let read =
            |name| std::fs::read_to_string(format!("/proc/{pid}/{name}")).unwrap_or_default();
        if let Some([user, system]) = Vec::from_iter(read("stat").split(' ')).get(13..15) {
            seconds = (number(user) + number(system)) / 100.0;
        }
        if let Some((_, rest)) = read("status").split_once("VmHWM:") {
            megabytes = number(rest.split_whitespace().next().unwrap()) / 1024.0;
        }
    });
    running.finish().ok();
    [seconds, megabytes, world.log().entries.len() as f64]
}

const CASES: [&str; 3] = ["first up", "second up", "status"];

fn costs_with(workers: usize) -> [Cost; 3] {
    let world = World::with_workers(workers);
    let up = format!("up --master m1 w[1:{workers}] --pod-cidr 10.224.0.0/11");
    let costs = [&up, &up, "status --master m1"].map(|line| cost_of(&world, line));
    assert_eq!(world.cluster().names("Node").len(), workers + 1);
    costs
}

#[test]
#[ignore = "a benchmark"]
fn ten_times_the_hosts() {
    let [few, many] = [200, 2000].map(costs_with);
    for (index, case) in CASES.iter().enumerate() {
        for (column, unit) in ["seconds", "megabytes", "steps"].iter().enumerate() {
            let (few, many) = (few[index][column], many[index][column]);
            println!(
                "{case:10} {unit:10} {few:9.2} {many:9.2}   ratio {:.1}",
                many / few
            );
        }
    }
}
