//! The edits that someone has made to a file of kubeadm's: how it differs from what kubeadm would write.
//! They can be made again in what a later kubeadm writes.

use crate::config::pattern;
use crate::kube::{array, text};
use crate::node::differences::holds;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use std::net::Ipv4Addr;

/// While it is compared, a list of named things is a mapping under this key, and a command is one under the next.
const NAMED: &str = "[]";
const WORDS: &str = "--";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Edit {
    path: Vec<String>,
    /// Null takes the value out.
    value: Value,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Edits(Vec<Edit>);

impl Edits {
    /// Those of a static pod's manifest.
    pub fn of_pod(written: &Value, live: &Value) -> Edits {
        let mut edits = Edits::default();
        edits.collect(&mut Vec::new(), &keyed(written), &keyed(live));
        let repository = |image: &Value| {
            text(image)
                .rsplit_once(':')
                .map(|(name, _)| name.to_owned())
        };
        let image = &written["spec"]["containers"][0]["image"];
        // These follow from how etcd's member came to be, and from the folders that the host had at the time.
        let is_kubeadms = pattern!(
            "^(--initial-cluster(-state)?|status|creationTimestamp|(etc|usr-share|usr-local-share)-ca-certificates|etc-pki(-ca-trust|-tls-certs)?)$"
        );
        edits.0.retain(|edit| {
            // An upgrade leaves a newer etcd as it is.
            let is_etcds_tag = written["metadata"]["name"] == "etcd"
                && edit.is("image")
                && repository(&edit.value) == repository(image);
            !is_etcds_tag && !edit.path.iter().any(|key| is_kubeadms.is_match(key))
        });
        edits
    }

    /// Those of a kubelet's configuration. `stored` is the cluster's, and `applied` what this tool gave the node.
    /// A setting that the node lacks is no edit: the node may just not have fetched it yet.
    pub fn of_kubelet(stored: &Value, applied: &Value, live: &Value) -> Edits {
        let mut edits = Edits::default();
        edits.collect_leaves(&mut Vec::new(), live);
        edits.0.retain(|edit| {
            let first = edit.path[0].as_str();
            let is_unset = edit.value == "0s"
                || (first == "logging" && (edit.value == 0 || edit.value == "0"));
            // kubeadm sets the endpoint and resolved's file for each host.
            let is_kubeadms = ["apiVersion", "kind", "containerRuntimeEndpoint"].contains(&first)
                || (first == "resolvConf" && edit.value == "/run/systemd/resolve/resolv.conf");
            let ours = edit.place_in(applied);
            let is_ours = !ours.is_null()
                && holds(ours, &edit.value)
                && array(ours).count() == array(&edit.value).count();
            !is_unset && !is_kubeadms && !is_ours && *edit.place_in(stored) != edit.value
        });
        edits
    }

    fn collect(&mut self, path: &mut Vec<String>, written: &Value, live: &Value) {
        let Some((before, after)) = written.as_object().zip(live.as_object()) else {
            if written != live {
                self.0.push(Edit {
                    path: path.clone(),
                    value: live.clone(),
                });
            }
            return;
        };
        for key in after
            .keys()
            .chain(before.keys().filter(|key| !after.contains_key(*key)))
        {
            path.push(key.clone());
            self.collect(path, &written[key], &live[key]);
            path.pop();
        }
    }

    fn collect_leaves(&mut self, path: &mut Vec<String>, value: &Value) {
        let Some(fields) = value.as_object() else {
            self.0.push(Edit {
                path: path.clone(),
                value: value.clone(),
            });
            return;
        };
        for (key, inner) in fields {
            path.push(key.clone());
            self.collect_leaves(path, inner);
            path.pop();
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Without their values, which may be secret.
    pub fn names(&self) -> Vec<String> {
        let name = |edit: &Edit| {
            let keys = Vec::from_iter(edit.path.iter().map(String::as_str));
            let within = match keys[..] {
                [.., WORDS, flag] => return flag.to_owned(),
                ["spec", "containers", NAMED, _, ref rest @ ..] if !rest.is_empty() => rest,
                ["spec", ref rest @ ..] => rest,
                _ => &keys[..],
            };
            Vec::from_iter(within.iter().copied().filter(|key| *key != NAMED)).join(".")
        };
        self.0.iter().map(name).collect()
    }

    /// The values that the edits give to flags, each with its flag.
    pub fn flags(&self) -> impl Iterator<Item = (&str, &str)> {
        let of_flags = self
            .0
            .iter()
            .filter(|edit| edit.path.iter().any(|key| key == WORDS));
        of_flags
            .flat_map(|edit| array(&edit.value))
            .filter_map(|word| word.as_str()?.split_once('='))
    }

    /// Returns whether an image had been replaced.
    pub fn drop_image(&mut self) -> bool {
        self.0.extract_if(.., |edit| edit.is("image")).count() > 0
    }

    /// `later` has the last word.
    pub fn extend(&mut self, later: Edits) {
        self.0
            .retain(|edit| later.0.iter().all(|other| other.path != edit.path));
        self.0.extend(later.0);
    }

    /// Drops the edits that a component's settings in the ClusterConfiguration overrule.
    pub fn give_way_to_component(&mut self, asked: &Value) {
        let names = |key: &str| Vec::from_iter(array(&asked[key]).map(|item| text(&item["name"])));
        let mut overruled =
            Vec::from_iter(names("extraArgs").iter().map(|name| format!("--{name}")));
        overruled.extend(names("extraVolumes"));
        overruled.extend(names("extraEnvs"));
        // Two mounts at one place would make the pod invalid.
        for Edit { value, .. } in &self.0 {
            if array(&asked["extraVolumes"]).any(|volume| volume["mountPath"] == value["mountPath"])
            {
                overruled.push(text(&value["name"]));
            }
        }
        self.0.retain(|edit| {
            let mut pairs = edit.path.windows(2);
            !pairs.any(|pair| [NAMED, WORDS].contains(&&*pair[0]) && overruled.contains(&pair[1]))
        });
    }

    /// Drops the edits of the settings that `asked` has.
    pub fn give_way_to(&mut self, asked: &Value) {
        self.0.retain(|edit| edit.place_in(asked).is_null());
    }

    /// The same edits for a master at another address.
    pub fn move_from(&mut self, old: Ipv4Addr, new: Ipv4Addr) {
        let moved = |found: &regex::Captures| {
            if found[0] == old.to_string() {
                new.to_string()
            } else {
                found[0].to_owned()
            }
        };
        for edit in &mut self.0 {
            let json = edit.value.to_string();
            let json = pattern!(r"[0-9]+(\.[0-9]+){3}").replace_all(&json, moved);
            edit.value = serde_json::from_str(&json).expect("only an address has changed");
        }
    }

    pub fn made_in(&self, document: &Value) -> Value {
        let mut document = keyed(document);
        for Edit { path, value } in &self.0 {
            let (last, parents) = path.split_last().expect("a place in a mapping");
            let mut place = &mut document;
            for key in parents {
                place = mapping(place).entry(key).or_insert(Value::Null);
            }
            if value.is_null() {
                mapping(place).shift_remove(last);
            } else {
                mapping(place).insert(last.clone(), value.clone());
            }
        }
        listed(&document)
    }
}

impl Edit {
    fn is(&self, key: &str) -> bool {
        self.path.last().is_some_and(|last| last == key)
    }

    fn place_in<'a>(&self, document: &'a Value) -> &'a Value {
        self.path.iter().fold(document, |value, key| &value[key])
    }
}

fn mapping(value: &mut Value) -> &mut Map<String, Value> {
    if !value.is_object() {
        *value = json!({});
    }
    value.as_object_mut().expect("it was just made one")
}

/// Turns lists into mappings, so that an edit names a flag or a volume, and not a position.
fn keyed(value: &Value) -> Value {
    if let Some(fields) = value.as_object() {
        let field = |(key, inner): (&String, &Value)| {
            let inner = if key == "command" {
                by_flag(inner)
            } else {
                keyed(inner)
            };
            (key.clone(), inner)
        };
        return fields.iter().map(field).collect::<Map<_, _>>().into();
    }
    let named =
        array(value).filter_map(|item| Some((item["name"].as_str()?.to_owned(), keyed(item))));
    let named = Map::from_iter(named);
    if !named.is_empty() && named.len() == array(value).count() {
        return json!({NAMED: named});
    }
    value.clone()
}

/// Each flag with all the words that set it. Any other command, such as a probe's, stays a list.
fn by_flag(command: &Value) -> Value {
    if !pattern!("^(etcd|kube-(apiserver|controller-manager|scheduler))$")
        .is_match(&text(&command[0]))
    {
        return command.clone();
    }
    let mut flags = Map::new();
    let mut words = array(command).map(text).peekable();
    while let Some(mut word) = words.next() {
        if word.starts_with("--")
            && !word.contains('=')
            && let Some(value) = words.next_if(|next| !next.starts_with('-'))
        {
            word = format!("{word}={value}");
        }
        let name = word.split('=').next().unwrap_or_default();
        let same = flags.entry(name).or_insert(json!([]));
        same.as_array_mut().expect("a list").push(word.into());
    }
    json!({WORDS: flags})
}

/// Undoes `keyed`.
fn listed(value: &Value) -> Value {
    let Some(fields) = value.as_object() else {
        return value.clone();
    };
    if let Some(named) = value[NAMED].as_object() {
        return named.values().map(listed).collect();
    }
    if let Some(flags) = value[WORDS].as_object() {
        return flags.values().flat_map(array).cloned().collect();
    }
    fields
        .iter()
        .map(|(key, inner)| (key.clone(), listed(inner)))
        .collect::<Map<_, _>>()
        .into()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pod(flags: &str, volumes: &[&str]) -> Value {
        let command = Vec::from_iter(["kube-apiserver"].into_iter().chain(flags.split(' ')));
        let mounts = volumes
            .iter()
            .map(|name| json!({"name": name, "mountPath": format!("/{name}")}));
        let container = json!({"name": "kube-apiserver", "command": command, "volumeMounts": Vec::from_iter(mounts)});
        let volumes = Vec::from_iter(volumes.iter().map(|name| json!({"name": name})));
        json!({"spec": {"containers": [container], "volumes": volumes}})
    }

    #[test]
    fn added_changed_and_removed_things_are_carried_into_a_new_version() {
        let written = pod("--a=1 --b=1 --c=1 --old=1", &["certs"]);
        let live = pod("--new x --a=2 --c=1 --old=1", &["keys", "certs", "etc-pki"]);
        let edits = Edits::of_pod(&written, &live);
        assert_eq!(
            edits.names(),
            ["--new", "--a", "--b", "volumeMounts.keys", "volumes.keys"]
        );
        assert_eq!(
            edits.made_in(&pod("--a=1 --b=1 --c=2 --later=1", &["certs"])),
            pod("--a=2 --c=2 --later=1 --new=x", &["certs", "keys"])
        );
        assert!(Edits::of_pod(&written, &written).is_empty());
    }

    #[test]
    fn what_is_asked_for_overrules_an_edit() {
        let mut edits = Edits::of_pod(
            &pod("--a=1", &["certs"]),
            &pod("--a=2 --b=1", &["certs", "keys"]),
        );
        edits.give_way_to_component(&json!({
            "extraArgs": [{"name": "a", "value": "3"}],
            "extraVolumes": [{"name": "other", "mountPath": "/keys"}],
        }));
        assert_eq!(edits.names(), ["--b"]);
    }

    #[test]
    fn an_edit_follows_its_master_to_another_address() {
        let mut edits = Edits::of_pod(&pod("--a=1", &[]), &pod("--a=10.0.0.1,10.0.0.12", &[]));
        edits.move_from([10, 0, 0, 1].into(), [10, 0, 0, 2].into());
        assert_eq!(
            Vec::from_iter(edits.flags()),
            [("--a", "10.0.0.2,10.0.0.12")]
        );
    }

    #[test]
    fn edits_that_look_like_kubeadms_or_the_tools_are_kept() {
        let edits = Edits::of_pod(
            &pod("--a=1", &["certs"]),
            &pod("--a=1", &["certs", "oidc-ca-certificates"]),
        );
        assert_eq!(edits.names().len(), 2);
        let applied = json!({"allowedUnsafeSysctls": ["a"]});
        let live = json!({"allowedUnsafeSysctls": ["a", "b"], "resolvConf": "/etc/own.conf"});
        assert_eq!(
            Edits::of_kubelet(&applied, &applied, &live).made_in(&json!({})),
            live
        );
    }

    #[test]
    fn a_kubelet_that_is_only_behind_has_no_edits() {
        let stored =
            json!({"maxPods": 80, "syncFrequency": "2m0s", "podPidsLimit": 9, "clusterDNS": ["a"]});
        let applied = json!({"maxPods": 60});
        let mut live = json!({"maxPods": 60, "syncFrequency": "0s", "clusterDNS": ["a"], "resolvConf": "/run/systemd/resolve/resolv.conf"});
        assert!(Edits::of_kubelet(&stored, &applied, &live).is_empty());
        live["maxPods"] = 250.into();
        live["evictionHard"] = json!({"memory.available": "1Gi"});
        assert_eq!(
            Edits::of_kubelet(&stored, &applied, &live).made_in(&json!({})),
            json!({"maxPods": 250, "evictionHard": {"memory.available": "1Gi"}})
        );
    }
}
