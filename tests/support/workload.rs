//! A web server in the cluster, and a client that must get an answer to every request.

use super::Lab;

impl Lab {
    /// Two replicas that may never both be away.
    #[track_caller]
    pub fn start_web_server(&self) {
        self.sh(&format!(
            "kubectl apply -f {}; kubectl rollout status deployment/web --timeout 2m",
            Lab::fixture("web.yaml")
        ))
        .ok();
    }

    /// Asks from m1, three times a second, until `assert_every_request_was_answered`.
    pub fn start_client(&self) {
        // kube-proxy takes up to a second to learn of a new Service's pods, and refuses requests until then.
        self.eventually("ssh m1 curl -sS -m 5 10.96.0.80");
        self.daemon(
            "m1",
            "client",
            "while sleep 0.3; do curl -sS -m 5 10.96.0.80 || date; done >/root/answers 2>&1",
        );
    }

    #[track_caller]
    pub fn assert_every_request_was_answered(&self) {
        let answers = self.root("m1", "systemctl stop client; cat /root/answers");
        assert!(answers.lines().count() > 20);
        let numbered = answers.lines().enumerate();
        let failed = Vec::from_iter(numbered.filter(|(_, line)| *line != "hello"));
        assert_eq!(failed, [], "of {} requests", answers.lines().count());
    }
}
