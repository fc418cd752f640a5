//! Every step of each command is struck once. The same command then finishes, and kubectl and the hosts are the judges.

mod faults {
    use crate::support::{CLUSTER, Fault, Lab, Saved, chosen_part, try_strike};
    use serde_json::Value;
    use std::sync::LazyLock;
    use std::time::Duration;

    const ADMIN: &str = "kubectl --kubeconfig /etc/kubernetes/admin.conf";
    const FAULTS: [Fault; 3] = [Fault::Kill, Fault::CutLink, Fault::CutPower];

    /// Now and then one of these comes first. It may refuse, but it must do no harm.
    const OTHER_COMMANDS: [&str; 3] = [
        "setup-master m1",
        "backup --master m1 --output other.backup",
        "status --master m1",
    ];

    /// These are announced only if something is still under way, so the next run may go without them.
    const WAITS_THAT_MAY_NOT_COME: [&str; 2] =
        ["wait for the API server", "copy the other programs"];

    /// The hosts and steps of an undisturbed run, in order.
    fn steps_of(lab: &Lab, command: &str) -> Vec<(String, String)> {
        let run = lab
            .sh(&format!("k8s-cluster {command} --progress json"))
            .ok();
        let mut steps = Vec::new();
        for line in run.stderr.lines() {
            let event: Value = serde_json::from_str(line).unwrap();
            let (Some(host), Some(name)) = (event["host"].as_str(), event["message"].as_str())
            else {
                continue;
            };
            // An address in a step's name differs from run to run.
            let name = name.split("10.77.").next().unwrap();
            let step = (host.to_owned(), name.to_owned());
            let is_certain = !WAITS_THAT_MAY_NOT_COME.contains(&name);
            if event["event"] == "step" && is_certain && !steps.contains(&step) {
                steps.push(step);
            }
        }
        steps
    }

    fn secret_and_authority(lab: &Lab) -> String {
        lab.root("m1", &format!("{ADMIN} get secret kept -o jsonpath={{.metadata.uid}}; cat /etc/kubernetes/pki/ca.crt"))
    }

    fn assert_a_pod_starts_on_each(lab: &Lab, nodes: &[&str]) {
        let names = lab.root(
            "m1",
            &format!("{ADMIN} get nodes -o jsonpath='{{.items[*].metadata.name}}'"),
        );
        assert_eq!(names, nodes.join(" "));
        let mut script = format!("{ADMIN} delete pods -l judge --force --wait=false\n");
        for node in nodes {
            script += &format!(
                r#"{ADMIN} run {node}-$RANDOM -l judge=yes --image {} --restart Never \
                  --overrides '{{"spec": {{"nodeName": "{node}"}}}}' -- true
                "#,
                Lab::IMAGE
            );
        }
        script += &format!(
            "{ADMIN} wait pods -l judge --for jsonpath={{.status.phase}}=Succeeded --timeout 2m"
        );
        lab.root("m1", &script);
    }

    fn assert_no_credentials(lab: &Lab, host: &str) {
        let search = "grep -rlsE 'PRIVATE KEY|client-key-data' /etc/kubernetes /var/lib/{kubelet,etcd,k8s-cluster} ~ubuntu/.kube || true";
        assert_eq!(lab.root(host, search), "");
    }

    /// One fault at one step.
    #[derive(Debug)]
    struct Strike {
        host: String,
        step: String,
        fault: Fault,
        delay: Duration,
        other: Option<&'static str>,
    }

    /// Runs the command undisturbed, and plans a strike for each of its steps that LAB_STRIKES chooses.
    fn plan(lab: &Lab, command: &str) -> Vec<Strike> {
        let seed = std::env::var("LAB_SEED").map_or(1, |seed| seed.parse().unwrap());
        let mut random = fastrand::Rng::with_seed(seed);
        let first_fault = random.usize(..FAULTS.len());
        let steps = steps_of(lab, command);
        assert!(steps.len() > 1, "{steps:?}");
        println!("the command has {} steps", steps.len());
        let is_chosen = chosen_part();
        let mut chosen = Vec::new();
        for (index, (host, step)) in steps.into_iter().enumerate() {
            let planned = Strike {
                host,
                step,
                fault: FAULTS[(first_fault + index) % FAULTS.len()],
                delay: Duration::from_millis(random.u64(..600)),
                other: OTHER_COMMANDS.get(random.usize(..9)).copied(),
            };
            if is_chosen(index) {
                chosen.push(planned);
            }
        }
        chosen
    }

    impl Strike {
        /// Returns false if the run succeeded without this step.
        fn make(&self, lab: &Lab, command: &str) -> bool {
            println!("{self:?}");
            let is_struck =
                try_strike(lab, &self.host, command, &self.step, self.delay, self.fault);
            if let Some(other) = self.other {
                lab.sh(&format!("k8s-cluster {other}"));
            }
            is_struck
        }
    }

    /// `nodes` are those that are left after the command, and `before` is what must outlast it.
    fn finish_and_judge(lab: &Lab, command: &str, nodes: &[&str], before: &str) {
        lab.sh(&format!("k8s-cluster {command}")).ok();
        assert_eq!(secret_and_authority(lab), before);
        assert_a_pod_starts_on_each(lab, nodes);
        if !nodes.contains(&"w1") {
            assert_no_credentials(lab, "w1");
        }
    }

    /// `prepare` brings the lab to where `command` starts.
    fn strike_every_step(lab: Lab, command: &str, nodes: &[&str], prepare: impl Fn(&Lab, usize)) {
        let before = secret_and_authority(&lab);
        prepare(&lab, 0);
        for (index, strike) in plan(&lab, command).iter().enumerate() {
            prepare(&lab, index + 1);
            assert!(strike.make(&lab, command), "the step never came");
            finish_and_judge(&lab, command, nodes, &before);
        }
    }

    fn with_secret(lab: Lab) -> Lab {
        lab.sh("kubectl create secret generic kept").ok();
        lab
    }

    fn cluster() -> Lab {
        with_secret(Lab::load(&CLUSTER))
    }

    fn after(command: &str) -> impl Fn(&Lab, usize) {
        move |lab, _| {
            lab.sh(&format!("k8s-cluster {command}")).ok();
        }
    }

    const BOTH: &[&str] = &["m1", "w1"];
    const JOIN: &str = "up --master m1 w1";
    const REMOVE: &str = "remove-node --master m1 --yes w1";

    /// `interruptions.rs` strikes the steps that create the master.
    #[test]
    #[ignore = "needs the lab"]
    fn up() {
        strike_every_step(cluster(), JOIN, BOTH, after(REMOVE));
    }

    #[test]
    #[ignore = "needs the lab"]
    fn remove_node() {
        strike_every_step(cluster(), REMOVE, &["m1"], after(JOIN));
    }

    #[test]
    #[ignore = "needs the lab"]
    fn reset() {
        strike_every_step(
            cluster(),
            "reset --master m1 --yes w1",
            &["m1"],
            after(JOIN),
        );
    }

    #[test]
    #[ignore = "needs the lab"]
    fn renew_certs() {
        strike_every_step(cluster(), "renew-certs --master m1", BOTH, |_, _| ());
    }

    #[test]
    #[ignore = "needs the lab"]
    fn restore() {
        let lab = cluster();
        lab.sh("k8s-cluster backup --master m1 --output lab.backup")
            .ok();
        strike_every_step(lab, "restore --master m1 --yes lab.backup", BOTH, |_, _| ());
    }

    #[test]
    #[ignore = "needs the lab"]
    fn readdress() {
        strike_every_step(
            cluster(),
            "up --readdress --master m1 w1",
            BOTH,
            |lab, round| {
                lab.control(&format!("move m1 10.77.0.{}", 100 + round));
            },
        );
    }

    #[test]
    #[ignore = "needs the lab"]
    fn upgrade() {
        static OLD: LazyLock<Saved> = LazyLock::new(|| {
            let lab = Lab::up("m1 w1");
            lab.serve_also("1.33.4", "m1");
            lab.sh("k8s-cluster up --master m1 w1 --kubernetes-version 1.33.4")
                .ok();
            lab.use_cluster("m1");
            with_secret(lab).save("m1")
        });
        let command = "upgrade --master m1 --to 1.34";
        let mut lab = Lab::load(&OLD);
        let before = secret_and_authority(&lab);
        let mut strikes = plan(&lab, command);
        // A whole upgrade for each strike would take hours. So each run goes on from the last strike to the next, and
        // a step that no longer comes begins another upgrade.
        while !strikes.is_empty() {
            drop(lab);
            lab = Lab::load(&OLD);
            assert!(strikes.remove(0).make(&lab, command), "the step never came");
            while strikes.first().is_some_and(|next| next.make(&lab, command)) {
                strikes.remove(0);
            }
            finish_and_judge(&lab, command, BOTH, &before);
            lab.sh("kubectl get nodes --no-headers | awk '{print $2, $5}' | uniq")
                .prints("Ready v1.34.3");
        }
    }
}
