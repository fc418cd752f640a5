//! Logging in and becoming root, against real sshd. `check` does both and changes nothing.

use crate::support::Lab;

#[test]
#[ignore = "needs the lab"]
fn hosts_are_reached_or_the_reason_is_named() {
    let lab = Lab::up("h1 h2 bastion keys crowded");
    a_named_key_is_not_crowded_out_by_the_agent(&lab);
    each_way_of_not_getting_in_has_its_own_words(&lab);
    a_booting_host_is_waited_for(&lab);
    many_hosts_pass_one_stock_bastion(&lab);
    the_users_multiplexing_does_no_harm(&lab);
    an_ipv6_address_works(&lab);
    a_sudo_password_is_asked_once_or_read(&lab);
}

fn a_named_key_is_not_crowded_out_by_the_agent(lab: &Lab) {
    lab.sh("ssh-keygen -q -t ed25519 -N '' -f ~/'right key'; for n in {1..10}; do ssh-keygen -q -t ed25519 -N '' -f wrong$n; done
            for host in keys crowded; do ssh $host 'cat >.ssh/authorized_keys' <~/'right key.pub'; done
            sed -i /IdentitiesOnly/d ~/.ssh/config")
        .ok();
    let with_agent = "eval $(ssh-agent) >/dev/null; ssh-add -q wrong{1..10}";
    // Plain ssh shows that the trap is set. It gets its own host, since sshd then shuns the client for a while.
    lab.sh(&format!("{with_agent}; ssh -i ~/'right key' crowded true"))
        .exits(255)
        .says("Too many authentication failures");
    lab.sh(&format!("{with_agent}; k8s-cluster check --master keys '--identity=~/right key'")).ok();
    lab.sh(&format!("{with_agent}; cd ~/.ssh; k8s-cluster check --master keys -i '../right key'")).ok();
}

fn each_way_of_not_getting_in_has_its_own_words(lab: &Lab) {
    lab.sh("k8s-cluster check --master h1 nobody@h2 nowhere h2:2222 10.77.0.250 --connect-timeout 1s --json")
        .exits(3)
        .blames("nobody@h2", &["login refused for nobody@"])
        .blames("nowhere", &["unknown host name nowhere"])
        .blames("h2:2222", &["connection refused"])
        .blames("10.77.0.250", &["no answer from 10.77.0.250"])
        .never_says("nobody@h2: login refused")
        .never_says("nowhere; trying again");
    assert_eq!(
        lab.root("h2", "journalctl -q -u ssh | grep -c 'Invalid user nobody\\|user nobody .*preauth'"),
        "1"
    );
}

fn a_booting_host_is_waited_for(lab: &Lab) {
    lab.root("h2", "systemctl stop ssh");
    let check = lab.spawn("k8s-cluster check --master h1 h2 2>booting");
    lab.eventually("grep 'h2: connection refused.*trying again' booting");
    lab.root("h2", "systemctl start ssh");
    check.join().unwrap().ok();
}

fn many_hosts_pass_one_stock_bastion(lab: &Lab) {
    // Only the bastion may log in to h1, and its own key is not known yet.
    lab.root("h1", "iptables -A INPUT -s 10.77.0.1 -p tcp --dport 22 -j REJECT");
    let run = lab.sh(&format!(
        "printf 'Host behind*\\n HostName {}\\n ProxyJump bastion\\n' | cat - ~/.ssh/config >config; cp config ~/.ssh/config
        ssh-keygen -q -R {}; ssh-keygen -q -R bastion
        k8s-cluster reset --dry-run 'behind[1:40]' --connect-timeout 0 --json | grep -c '\"unchanged\"'",
        lab.address("h1"),
        lab.address("bastion"),
    ));
    assert!(run.ok().stdout.ends_with("40"));
    lab.root("h1", "iptables -F INPUT");
    assert_eq!(lab.root("bastion", "journalctl -q -u ssh | grep -c Maxstartups -i || true"), "0");
}

fn the_users_multiplexing_does_no_harm(lab: &Lab) {
    let sharing = "--ssh-option ControlMaster=auto --ssh-option ControlPersist=600 --ssh-option ControlPath";
    lab.sh(&format!("k8s-cluster check --master h1 {sharing}=/tmp/{}/%C", "long".repeat(30))).ok();
    // The key no longer works, so only the connection that is already open can serve.
    lab.sh(&format!(
        "ssh -fN -M -S ~/mux h1; ssh h1 mv .ssh/authorized_keys .ssh/away
        k8s-cluster check --master h1 {sharing}=$HOME/mux
        ssh -S ~/mux h1 mv .ssh/away .ssh/authorized_keys"
    ))
    .ok();
}

fn an_ipv6_address_works(lab: &Lab) {
    for (host, number) in [("h1", 1), ("h2", 2)] {
        lab.root(host, &format!("ip address add fd77::{number}/64 dev eth0 nodad"));
    }
    // The dead registry ends the run once the files have been copied.
    lab.sh(r#"scp bin/k8s-cluster h1:; ssh h1 "./k8s-cluster setup-master '[fd77::2]:22' --registry-mirror http://10.77.0.1:9 -v""#)
        .exits(1)
        .says("pull images")
        .never_says("scp failed");
}

fn a_sudo_password_is_asked_once_or_read(lab: &Lab) {
    for host in ["h1", "bastion"] {
        lab.root(host, r#"echo 'ubuntu:it'\''s $ecret; 42' | chpasswd; rm /etc/sudoers.d/*
            printf 'ubuntu ALL=(ALL) ALL\nDefaults passprompt="Passwort: ", passprompt_override\n' >/etc/sudoers.d/staged"#);
    }
    let check = "k8s-cluster check --master h1 bastion -v";
    lab.sh(check).exits(3).says("sudo wants a password").says("--sudo-password-file");
    lab.sh(&format!("echo 'not the password' | {check} --sudo-password-file -"))
        .exits(3)
        .says("sudo refused ubuntu");
    lab.shell.write_file("password", "it's $ecret; 42\r\n").unwrap();
    lab.sh(&format!("{check} --sudo-password-file password; cat ~/.local/state/k8s-cluster/runs/*/*"))
        .ok()
        .never_says("ecret");
    let typed = lab.sh(&format!(
        "{{ timeout 60 sh -c 'until grep -qs \"sudo password for\" screen; do sleep 0.1; done'; tr -d '\\n' <password; }} |
            script -qfec '{check} --progress plain' screen"
    ));
    assert_eq!(typed.ok().never_says("ecret").stdout.matches("sudo password for").count(), 1);
}
