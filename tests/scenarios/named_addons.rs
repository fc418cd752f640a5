//! The named add-ons with their real programs, and the manual's worked example.

mod real_parts {
    use crate::support::{Lab, ROOT};
    use regex::Regex;

    const BALANCER: &str = "--addon load-balancer=10.77.0.200-10.77.0.220";

    /// The shell of a page, or of one of its sections, exactly as it is written.
    fn commands_of(page: &str, heading: &str) -> Vec<String> {
        let text = std::fs::read_to_string(format!("{ROOT}/docs/{page}")).unwrap();
        let (_, text) = text.split_once(heading).unwrap();
        let blocks = Regex::new(r"(?s)```sh\n(.*?)```").unwrap();
        Vec::from_iter(blocks.captures_iter(text).map(|block| block[1].to_owned()))
    }

    /// The reader's machine, with Docker and kubectl. The lab's busybox stands in for Docker Hub's.
    fn set_up_desk(lab: &Lab) {
        lab.control("kind desk docker");
        lab.install("desk", "ca-certificates");
        let busybox = "10.77.0.1:5000/e2e-test-images/busybox:1.36.1-1";
        lab.root(
            "desk",
            &format!(
                r#"echo '{{"insecure-registries": ["10.77.0.1:5000"]}}' >/etc/docker/daemon.json; systemctl restart docker
                docker pull -q {busybox}; docker tag {busybox} busybox:1.36; usermod -aG docker ubuntu"#
            ),
        );
        lab.sh("scp bin/k8s-cluster $(command -v kubectl) desk:; ssh desk sudo mv k8s-cluster kubectl /usr/local/bin").ok();
    }

    #[test]
    #[ignore = "needs the lab and LAB_UPSTREAM"]
    fn the_worked_example_and_back_to_a_clean_cluster() {
        let lab = Lab::up_with_real_parts("m1 w1 w2 desk");
        set_up_desk(&lab);
        let at_desk = |script: &str| {
            lab.write("script", script);
            lab.sh("scp -q script desk:; ssh desk bash -eo pipefail script")
        };
        let first = "k8s-cluster up ";
        let example = commands_of("example.md", "# ").concat();
        let run =
            at_desk(&example.replacen(first, &format!("{first}{} ", Lab::first_flags()), 1)).ok();
        println!("{}\n{}", run.stderr, run.stdout);
        assert_eq!(
            run.stdout.matches("started on").count() - run.stdout.matches("CMD echo").count(),
            2
        );
        assert!(run.stdout.lines().any(|line| line == "no"));
        at_desk("kubectl --kubeconfig ada.conf get pods").exits(1);
        lab.sh(&format!(
            "k8s-cluster up --master m1 w1 w2 --addon storage,metrics,ingress {BALANCER} --json"
        ))
        .ok()
        .outcomes("m1=unchanged w1=unchanged w2=unchanged");

        let recipe = commands_of("backups.md", "## Back to a clean cluster");
        let (backup, restore) = (recipe[0].as_str(), recipe[1].as_str());
        let login = |name: &str| {
            format!(
                "k8s-cluster kubeconfig --master m1 --for {name} --namespace {name} -o {name}.conf"
            )
        };
        at_desk(&[&login("early"), backup, &login("late"), restore].join("\n")).ok();
        at_desk("kubectl --kubeconfig early.conf get pods; kubectl get nodes").ok();
        at_desk("kubectl --kubeconfig late.conf get pods").exits(1);
        lab.eventually("curl -sf -m 3 -H 'Host: guestbook.test' 10.77.0.200")
            .says("started on");
    }

    #[test]
    #[ignore = "needs the lab and LAB_UPSTREAM"]
    fn they_come_from_a_bundle_to_hosts_with_a_firewall() {
        let lab = Lab::up_with_real_parts("m1 w1");
        lab.enable_ufw("m1");
        lab.enable_ufw("w1");
        let addons = format!("--addon storage,metrics,ingress {BALANCER}");
        lab.sh(&format!(
            "k8s-cluster up --master m1 w1 {}; k8s-cluster bundle {addons} -o lab.bundle",
            Lab::first_flags()
        ))
        .ok();
        lab.use_cluster("m1");

        // An add-on of the user's own, whose claim nothing can serve yet.
        lab.write(
            "lab.yaml",
            &format!(
                "masters: [m1]\naddons: [{{manifest: {}}}]",
                Lab::fixture("claim.yaml")
            ),
        );
        lab.sh("k8s-cluster up -f lab.yaml")
            .exits(1)
            .says("up --master m1 --addon storage");
        lab.sh("k8s-cluster up --master m1 --addon load-balancer=10.77.0.1-10.77.0.5")
            .exits(3)
            .says("in use: 10.77.0.1");

        lab.control("offline");
        lab.sh(&format!(
            "k8s-cluster up -f lab.yaml --bundle lab.bundle {addons}"
        ))
        .ok();
        lab.sh("kubectl top nodes; curl -sS -m 5 10.77.0.200")
            .ok()
            .says("404 page not found");
        let from_m1 = format!("ufw status | grep -F {}", lab.address("m1"));
        lab.root("w1", &from_m1);
    }

    #[test]
    #[ignore = "needs the lab and LAB_UPSTREAM"]
    fn a_single_node_gets_an_ingress_and_then_one_address() {
        let lab = Lab::up_with_real_parts("m1");
        let up = "k8s-cluster up --master m1 --single-node --addon ingress";
        lab.sh(&format!("{up} {}", Lab::first_flags()))
            .ok()
            .says(&format!("http://{}:3", lab.address("m1")));
        lab.sh(&format!("{up} --addon load-balancer=10.77.0.200"))
            .ok()
            .says("every address of")
            .says("http://10.77.0.200:80");
        lab.eventually("curl -sS -m 3 10.77.0.200")
            .says("404 page not found");
    }
}
