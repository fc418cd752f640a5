//! Answers for the words that people bring from k3sup, k0sctl, KubeOne, kubeadm, kubectl, Ansible and ssh.

use crate::config::pattern;

/// Each row has the words, the command that does their job here, and how to use it.
#[rustfmt::skip]
const COMMANDS: &[(&str, &str, &str)] = &[
    ("apply create install deploy build bootstrap provision setup start", "up",
        "to build a cluster, or bring one up to date, run: k8s-cluster up --master HOST WORKER..."),
    ("plan diff", "up --dry-run", "to see what would change, run: k8s-cluster up --dry-run --master HOST WORKER..."),
    ("down destroy teardown uninstall purge wipe", "reset", "to wipe Kubernetes from hosts, run: k8s-cluster reset HOST..."),
    ("delete remove rm", "reset", "`reset HOST...` wipes hosts, and `remove-node HOST` takes one out of a cluster that stays"),
    ("delete-node remove-worker drain leave", "remove-node",
        "to drain a node and take it out of the cluster, run: k8s-cluster remove-node --master HOST NODE"),
    ("add add-node add-nodes add-worker add-workers worker scale grow", "setup-workers",
        "to add workers, run: k8s-cluster setup-workers --master HOST WORKER..."),
    ("add-master control-plane", "setup-master", "to set up a master, or add one, run: k8s-cluster setup-master HOST..."),
    ("nodes node get list ls ps info describe health", "status", "to see the cluster's nodes, run: k8s-cluster status --master HOST"),
    ("inventory", "hosts", "to see the hosts that a file names, run: k8s-cluster hosts -f FILE"),
    ("ping preflight validate", "check", "to try the hosts without changing them, run: k8s-cluster check --master HOST WORKER..."),
    ("test smoke", "verify", "to prove that the cluster works, run: k8s-cluster verify --master HOST"),
    ("ready wait", "wait-ready", "to wait for the nodes, run: k8s-cluster wait-ready --master HOST"),
    ("logs log debug dump", "diagnose", "to gather all hosts' logs, run: k8s-cluster diagnose --master HOST"),
    ("config get-config credentials", "kubeconfig", "to fetch the kubeconfig, run: k8s-cluster kubeconfig --master HOST --output FILE"),
    ("node-token", "token", "to let other machines join, run: k8s-cluster token --master HOST"),
    ("update", "upgrade", "to move to a newer Kubernetes, run: k8s-cluster upgrade --master HOST --to VERSION"),
    ("import takeover take-over migrate", "adopt", "to take over a cluster that kubeadm built, run: k8s-cluster adopt --master HOST"),
    ("snapshot save", "backup", "to save the cluster's data, run: k8s-cluster backup --master HOST"),
    ("certs certificates", "renew-certs", "`status` shows when the certificates expire, and `renew-certs` renews them"),
    ("run shell", "exec", "`exec -- COMMAND` runs a command on every node, and `ssh NODE` opens a shell on one"),
    ("proxy port-forward", "tunnel", "to reach the API server through ssh, run: k8s-cluster tunnel --master HOST"),
];

/// Each row has the flags, those that do their job here, best first, and what else to say.
#[rustfmt::skip]
const FLAGS: &[(&str, &str, &str)] = &[
    ("--ip --host", "--master", "name the master with --master HOST, and other hosts as arguments"),
    ("--server --server-ip --server-host --masters --control-plane --controller", "--master", ""),
    ("--workers --worker --hosts --nodes --node --limit -l", "--on", "name hosts as arguments, with no flag"),
    ("-u --ssh-user --username --login --remote-user --server-user", "--user", ""),
    ("--ssh-key --key --key-file --private-key --identity-file", "--identity", ""),
    ("-p --port --ssh-port", "", "write the port after the host, as in w1:2222"),
    ("-J --jump --jump-host --bastion --proxy-jump", "--ssh-option", "write: --ssh-option ProxyJump=HOST"),
    ("--ssh-common-args --ssh-extra-args --ssh-args", "--ssh-option", "write each option as: --ssh-option KEY=VALUE"),
    ("-o --output --format", "--json", "--json prints the result as JSON, and --ssh-option KEY=VALUE passes an option to ssh"),
    ("--config -c", "--file", "-f takes a cluster file or an inventory, and --kubeadm-config takes kubeadm's configuration"),
    ("--inventory --inventory-file --manifest -m --tfjson --filename --hosts-file", "--file", ""),
    ("--k8s-version --kube-version --k3s-version --k3s-channel --version", "--kubernetes-version --to", ""),
    ("--kubernetes-version", "--to", ""),
    ("--check -C --diff --dryrun --noop --plan", "--dry-run", ""),
    ("--debug -d --trace", "--verbose", ""),
    ("--auto-approve --assume-yes --no-confirm --force", "--yes", ""),
    ("--forks --concurrency -j", "--parallel", ""),
    ("-b --become --sudo", "--sudo", "leave it out: sudo is used whenever the login is not root"),
    ("-K --ask-become-pass --become-password-file --sudo-password", "--sudo-password-file", ""),
    ("-k --ask-pass --password --ssh-password", "", "ssh logs in with keys only; give a host yours with: ssh-copy-id USER@HOST"),
    ("--pod-network-cidr --cluster-cidr --pod-subnet", "--pod-cidr", ""),
    ("--control-plane-endpoint", "--endpoint", ""),
    ("--apiserver-advertise-address --advertise-address --node-ip", "--node-network", ""),
    ("--ignore-preflight-errors", "--skip-check", ""),
    ("--network --network-plugin", "--cni", ""),
    ("--cluster-name --context", "--name", ""),
    ("--merge", "--merge-kubeconfig", ""),
    ("--kubeconfig --kubeconfig-out --local-path", "--output",
        "clusters are reached over ssh, by --master HOST; to get a kubeconfig, run: k8s-cluster kubeconfig"),
    ("--token", "--token-file", ""),
];

pub struct Answer {
    /// What to type instead, if one word will do.
    pub word: Option<&'static str>,
    /// Empty if that word says it all.
    pub advice: &'static str,
}

pub fn command(word: &str) -> Option<Answer> {
    let (_, own, advice) = row(COMMANDS, word)?;
    Some(Answer {
        word: Some(own),
        advice,
    })
}

/// `is_offered` says whether the command at hand has a flag.
pub fn flag(spelled: &str, is_offered: impl Fn(&str) -> bool) -> Option<Answer> {
    if pattern!("^-vv+$").is_match(spelled) {
        return Some(Answer {
            word: Some("--verbose"),
            advice: "one -v shows all there is",
        });
    }
    let (_, own, advice) = row(FLAGS, spelled)?;
    let word = own.split(' ').find(|own| is_offered(own));
    Some(Answer { word, advice })
}

fn row(
    table: &[(&'static str, &'static str, &'static str)],
    word: &str,
) -> Option<(&'static str, &'static str, &'static str)> {
    table
        .iter()
        .copied()
        .find(|(words, ..)| words.split(' ').any(|own| own == word))
}
