//! Logging in and becoming root, against real sshd. `check` does both and changes nothing.

use crate::support::Lab;

mod core {
    use super::*;

    #[test]
    #[ignore = "needs the lab"]
    fn host_keys_are_learned_guarded_and_replaced_on_request() {
        let lab = Lab::up("h1 h2");
        let look = "k8s-cluster reset --dry-run";
        lab.sh(&format!(
            "{look} h1 --known-hosts strict --ssh-option StrictHostKeyChecking=yes"
        ))
        .exits(1)
        .says("is not known");
        lab.sh(&format!(
            "{look} h1 --known-hosts 'new hosts'; grep -c ssh- 'new hosts'"
        ))
        .ok()
        .says("unchanged");

        let fingerprint = || {
            lab.root(
                "h1",
                "ssh-keygen -lf /etc/ssh/ssh_host_ed25519_key.pub | cut -d' ' -f2",
            )
        };
        let old = fingerprint();
        lab.control("reimage h1 h2");
        lab.sh("k8s-cluster up --master h1 h2 --json")
            .exits(3)
            .blames("h1", &["has changed", "ssh-keygen -R"])
            .blames("h2", &["--replace-host-keys"]);
        lab.sh("k8s-cluster reset --yes h1 --replace-host-keys")
            .ok()
            .says(&old)
            .says(&fingerprint());
        lab.sh(&format!("{look} h1 h2 --json"))
            .exits(1)
            .outcomes("h1=unchanged h2=failed");
    }

    #[test]
    #[ignore = "needs the lab"]
    fn a_refused_login_suggests_another_user() {
        let lab = Lab::up("h1");
        let look = "k8s-cluster reset --dry-run";
        lab.root("h1", "rm /root/.ssh/authorized_keys");
        lab.sh(&format!("sed -i '/User ubuntu/d' ~/.ssh/config; {look} h1"))
            .exits(1)
            .says("login refused")
            .says("--user ubuntu");
        lab.sh(&format!("{look} h1 --user ubuntu")).ok();
    }
}

#[test]
#[ignore = "needs the lab"]
fn many_hosts_pass_one_stock_bastion() {
    let lab = Lab::up("h1 bastion");
    // Only the bastion may log in to h1, and its own key is not known yet.
    lab.root(
        "h1",
        "iptables -A INPUT -s 10.77.0.1 -p tcp --dport 22 -j REJECT",
    );
    lab.sh(&format!(
        "printf 'Host behind*\\n HostName {}\\n ProxyJump bastion\\n' | cat - ~/.ssh/config >config; cp config ~/.ssh/config
        ssh-keygen -q -R {}; ssh-keygen -q -R bastion",
        lab.address("h1"),
        lab.address("bastion"),
    ))
    .ok();
    let look = "k8s-cluster reset --dry-run 'behind[1:40]' --connect-timeout 0";
    let reached = || lab.sh(look).ok().stdout.matches("unchanged").count();
    // The journal often cannot tell the unit of a process that logs and exits, so it is read whole.
    let logged = |words: &str| {
        lab.root(
            "bastion",
            &format!("journalctl -q | grep -ciE '{words}' || true"),
        )
    };
    assert_eq!(reached(), 40);
    assert_eq!(logged("preauth"), "1");

    // A wrong login is tried once, and so leaves the way open for the right one.
    let refused = lab
        .sh(&format!("{look} --ssh-option ProxyJump=stranger@bastion"))
        .exits(1);
    assert_eq!(
        refused
            .stdout
            .matches("login refused for stranger@")
            .count(),
        40
    );
    assert_eq!(reached(), 40);
    assert_eq!(logged("closed by invalid user"), "1");
    assert_eq!(logged("maxstartups|drop connection"), "0");
}

#[test]
#[ignore = "needs the lab"]
fn a_sudo_password_is_asked_once_or_read() {
    let lab = Lab::up("h1 h2");
    for host in ["h1", "h2"] {
        lab.root(host, r#"echo 'ubuntu:it'\''s $ecret; 42' | chpasswd; rm /etc/sudoers.d/*
            printf 'ubuntu ALL=(ALL) ALL\nDefaults passprompt="Passwort: ", passprompt_override\n' >/etc/sudoers.d/staged"#);
    }
    let check = "k8s-cluster check --master h1 h2 -v";
    lab.sh(check)
        .exits(3)
        .says("sudo wants a password")
        .says("--sudo-password-file");
    lab.sh(&format!(
        "echo 'not the password' | {check} --sudo-password-file -"
    ))
    .exits(3)
    .says("sudo refused ubuntu");
    lab.shell
        .write_file("password", "it's $ecret; 42\r\n")
        .unwrap();
    lab.sh(&format!(
        "{check} --sudo-password-file password; cat ~/.local/state/k8s-cluster/runs/*/*"
    ))
    .ok()
    .never_says("ecret");
    let typed = lab.sh(&format!(
        "{{ timeout 60 sh -c 'until grep -qs \"sudo password for\" screen; do sleep 0.1; done'; tr -d '\\n' <password; }} |
            script -qfec '{check} --progress plain' screen"
    ));
    assert_eq!(
        typed
            .ok()
            .never_says("ecret")
            .stdout
            .matches("sudo password for")
            .count(),
        1
    );
}

mod faults {
    use super::*;

    #[test]
    #[ignore = "needs the lab"]
    fn a_named_key_is_not_crowded_out_by_the_agent() {
        let lab = Lab::up("keys crowded");
        lab.sh("ssh-keygen -q -t ed25519 -N '' -f ~/'right key'; for n in {1..10}; do ssh-keygen -q -t ed25519 -N '' -f wrong$n; done
            for host in keys crowded; do ssh $host 'cat >.ssh/authorized_keys' <~/'right key.pub'; done
            sed -i /IdentitiesOnly/d ~/.ssh/config")
        .ok();
        let with_agent = "eval $(ssh-agent) >/dev/null; ssh-add -q wrong{1..10}";
        // Plain ssh shows that the trap is set. It gets its own host, since sshd then shuns the client for a while.
        lab.sh(&format!("{with_agent}; ssh -i ~/'right key' crowded true"))
            .exits(255)
            .says("Too many authentication failures");
        lab.sh(&format!(
            "{with_agent}; k8s-cluster check --master keys '--identity=~/right key'"
        ))
        .ok();
        lab.sh(&format!(
            "{with_agent}; cd ~/.ssh; k8s-cluster check --master keys -i '../right key'"
        ))
        .ok();
    }

    #[test]
    #[ignore = "needs the lab"]
    fn each_way_of_not_getting_in_has_its_own_words() {
        let lab = Lab::up("h1 h2");
        lab.sh("k8s-cluster check --master h1 nobody@h2 nowhere h2:2222 10.77.0.250 --connect-timeout 1s --json")
        .exits(3)
        .blames("nobody@h2", &["login refused for nobody@"])
        .blames("nowhere", &["unknown host name nowhere"])
        .blames("h2:2222", &["connection refused"])
        .blames("10.77.0.250", &["no answer from 10.77.0.250"])
        .never_says("nobody@h2: login refused")
        .never_says("nowhere; trying again");
        assert_eq!(
            lab.root(
                "h2",
                "journalctl -q | grep -c 'Invalid user nobody\\|user nobody .*preauth'"
            ),
            "1"
        );
    }

    #[test]
    #[ignore = "needs the lab"]
    fn a_booting_host_is_waited_for() {
        let lab = Lab::up("h1 h2");
        lab.root("h2", "systemctl stop ssh");
        let check = lab.spawn("k8s-cluster check --master h1 h2 2>booting");
        lab.eventually("grep 'h2: connection refused.*trying again' booting");
        lab.root("h2", "systemctl start ssh");
        check.join().unwrap().ok();
    }

    #[test]
    #[ignore = "needs the lab"]
    fn the_users_multiplexing_does_no_harm() {
        let lab = Lab::up("h1");
        let sharing = "--ssh-option ControlMaster=auto --ssh-option ControlPersist=600 --ssh-option ControlPath";
        lab.sh(&format!(
            "k8s-cluster check --master h1 {sharing}=/tmp/{}/%C",
            "long".repeat(30)
        ))
        .ok();
        // The key no longer works, so only the connection that is already open can serve.
        lab.sh(&format!(
            "ssh -fN -M -S ~/mux h1; ssh h1 mv .ssh/authorized_keys .ssh/away
        k8s-cluster check --master h1 {sharing}=$HOME/mux
        ssh -S ~/mux h1 mv .ssh/away .ssh/authorized_keys"
        ))
        .ok();
    }

    #[test]
    #[ignore = "needs the lab"]
    fn an_ipv6_address_works() {
        let lab = Lab::up("h1 h2");
        for (host, number) in [("h1", 1), ("h2", 2)] {
            lab.root(
                host,
                &format!("ip address add fd77::{number}/64 dev eth0 nodad"),
            );
        }
        // The dead registry ends the run once the files have been copied.
        lab.sh(r#"scp bin/k8s-cluster h1:; ssh h1 "./k8s-cluster setup-master '[fd77::2]:22' --registry-mirror http://10.77.0.1:9 -v""#)
        .exits(1)
        .says("pull images")
        .never_says("scp failed");
    }
}
