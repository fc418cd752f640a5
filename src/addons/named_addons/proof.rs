//! A small web server in a namespace of its own, with which an add-on is proved to work.

use crate::addons::demo;
use crate::cluster::Cluster;
use crate::cluster::wait::workloads;
use crate::failure::Result;
use crate::health::test_objects;
use crate::kube::{Api, Verdict, array, objects, text};
use serde_json::{Value, json};
use std::net::Ipv4Addr;

/// The name of the pod, and of each object that goes with it.
pub const NAME: &str = "verify";

pub struct Proof<'a> {
    cluster: &'a Cluster<'a>,
    pub namespace: String,
}

impl<'a> Proof<'a> {
    /// `None` in a dry run, which has installed nothing to prove. Dropping it deletes all that it made.
    pub fn begin(cluster: &'a Cluster<'a>) -> Option<Proof<'a>> {
        if cluster.master.is_dry_run() {
            return None;
        }
        Some(Proof {
            cluster,
            namespace: test_objects::new_namespace(),
        })
    }

    pub fn object(&self, kind: &str, spec: Value) -> Value {
        test_objects::object(&self.namespace, kind, NAME, spec)
    }

    pub fn service(&self, kind: &str) -> Value {
        let ports = json!([{"port": 80, "targetPort": 8080}]);
        self.object(
            "Service",
            json!({"type": kind, "selector": {test_objects::LABEL: "true"}, "ports": ports}),
        )
    }

    /// The path of the page, which no other Ingress will have.
    pub fn path(&self) -> String {
        format!("/{}", self.namespace)
    }

    /// Starts the web server beside these objects, and waits for it. It writes its page to a volume of this source.
    pub fn start(&self, volume: Value, beside: Vec<Value>) -> Result<()> {
        let mut spec = test_objects::web_server("", &test_objects::default_image().to_string());
        // It is scheduled like any user's pod.
        let fields = spec.as_object_mut().expect("a pod's spec");
        fields.remove("nodeName");
        fields.remove("tolerations");
        spec["restartPolicy"] = "Never".into();
        spec["volumes"][0] = volume;
        spec["volumes"][0]["name"] = "www".into();
        let container = &mut spec["containers"][0];
        let script = r#"echo "$0" >"/www/$0" && exec httpd -f -p 8080 -h /www"#;
        container["command"] = json!(["sh", "-c", script, self.namespace]);
        container["readinessProbe"] =
            json!({"httpGet": {"path": self.path(), "port": 8080}, "periodSeconds": 1});
        let pod = self.object("Pod", spec);

        let mut all = vec![
            test_objects::object(&self.namespace, "Namespace", &self.namespace, Value::Null),
            self.object("ServiceAccount", Value::Null),
        ];
        all.extend(beside);
        all.push(pod.clone());
        let step = Api::apply_step("start a test pod", &objects::list(&all));
        self.cluster.master.run(step.temporary())?;
        let awaited = objects::awaitable(&[pod], &self.namespace);
        workloads::workloads(self.cluster, "the test pod", &awaited)
            .map_err(|failure| failure.evidence(self.latest_warning()))
    }

    /// Waits until the master gets the page from this address.
    pub fn await_page(&self, address: Ipv4Addr, port: u64) -> Result<()> {
        let fetch = demo::fetch(address, port).text("LOCATION", self.path());
        workloads::until(self.cluster, &format!("an answer from {address}"), || {
            let found = self.cluster.master.run(fetch.clone())?;
            let page = found.text("page");
            if page.lines().last() == Some(&self.namespace) {
                return Ok(Verdict::Done(()));
            }
            let answer = page.lines().next().unwrap_or("nothing").trim_end();
            Ok(Verdict::NotYet(format!(
                "{address} port {port} answers {answer}"
            )))
        })
    }

    /// What the cluster last complained of in this namespace, as evidence.
    pub fn latest_warning(&self) -> Option<String> {
        let arguments = [
            "events",
            "-n",
            &self.namespace,
            "--field-selector=type=Warning",
        ];
        let events = self.cluster.api.get(&arguments).ok()?;
        Some(format!(
            "event: {}",
            text(&array(&events["items"]).last()?["message"])
        ))
    }
}

impl Drop for Proof<'_> {
    fn drop(&mut self) {
        test_objects::clean_up(&self.cluster.api, &self.namespace);
    }
}
