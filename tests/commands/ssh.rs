//! What ssh says, and what the user is told for it.

use crate::scripted::World;

/// What ssh prints, the message for it, and a part of the fix. The hosts are w1, w2 and so on.
#[rustfmt::skip]
const FAILURES: [(&str, &str, &str); 16] = [
    ("root@w1: Permission denied (publickey).", "login refused for root@w1", "try --user ubuntu"),
    ("Received disconnect from 192.0.2.22 port 22:2: Too many authentication failures", "login refused for root@w2", "--identity FILE"),
    ("ops@gate: Permission denied (publickey).\nConnection closed by UNKNOWN port 65535", "login refused for ops@gate", "--identity FILE"),
    ("ssh: Could not resolve hostname gate: Name or service not known", "unknown host name gate", "check the spelling"),
    ("getaddrinfo: Temporary failure in name resolution", "unknown host name w5", "check the spelling"),
    ("Host key verification failed.", "the host key of w6, or of its jump host, is not known", "log in once with ssh"),
    ("ssh: connect to host w7 port 22: Connection refused", "connection refused by w7 port 22", "--connect-timeout"),
    ("ssh: connect to host w8 port 22: Connection timed out", "no answer from w8 port 22", "--connect-timeout"),
    ("ssh: connect to host w9 port 22: No route to host", "no answer from w9 port 22", "--connect-timeout"),
    ("ssh: connect to host w10 port 22: Network is unreachable", "no answer from w10 port 22", "--connect-timeout"),
    ("System is booting up. Unprivileged users are not permitted to log in yet.", "w11 is still booting", "--connect-timeout"),
    ("channel 0: open failed: administratively prohibited: open failed", "the jump host refuses to forward", "AllowTcpForwarding"),
    ("This account is currently not available.", "the login to w13 gave no shell", "ssh HOST /bin/sh"),
    ("root@w14: Permission denied (publickey,password).", "ssh-copy-id root@w14", "try --user ubuntu"),
    ("root@w15: Permission denied (password).", "root@w15", "PubkeyAuthentication"),
    ("WARNING: Your password has expired.", "has expired", "log in once by hand"),
];

const CHANGED_KEY: &str = "@    WARNING: REMOTE HOST IDENTIFICATION HAS CHANGED!     @
The fingerprint for the ED25519 key sent by the remote host is
SHA256:new.
Offending ED25519 key in /home/me/.ssh/known_hosts:3
Host key for w1 has changed and you have requested strict checking.
Host key verification failed.";

/// Has ssh say this at the next attempts to reach the host.
fn ssh_says(world: &World, host: &str, said: &str, times: usize) {
    world.host(host, |host| {
        host.ssh_errors = vec![said.to_owned(); times].into()
    });
}

#[test]
fn each_failure_has_its_message_and_fix() {
    let world = World::fresh();
    for (index, (said, ..)) in FAILURES.iter().enumerate() {
        ssh_says(&world, &format!("w{}", index + 1), said, 2);
    }
    let mut run = world
        .run("check --master m1 w[1:16] --connect-timeout 0 --json")
        .exits(3);
    for (index, (said, message, fix)) in FAILURES.iter().enumerate() {
        run = run.blames(
            &format!("w{}", index + 1),
            &[message, fix, said.lines().next().unwrap()],
        );
    }
}

#[test]
fn a_refused_login_is_not_tried_again() {
    let world = World::fresh();
    ssh_says(&world, "w1", "ops@w1: Permission denied (publickey).", 1);
    world
        .run("check --master m1 w1 --user ops --json")
        .exits(3)
        .blames("w1", &["name the right key"]);
    assert_eq!(world.log().logins("w1").len(), 1);
}

#[test]
fn a_host_that_boots_or_is_busy_is_tried_again() {
    let world = World::fresh();
    ssh_says(
        &world,
        "w1",
        "ssh: connect to host w1 port 22: Connection refused",
        1,
    );
    ssh_says(
        &world,
        "w2",
        "kex_exchange_identification: read: Connection reset by peer",
        1,
    );
    ssh_says(
        &world,
        "w3",
        "mux_client_request_session: session request failed: Session open refused by peer",
        1,
    );
    world
        .run("check --master m1 w1 w2 w3")
        .ok()
        .says("connection refused by w1 port 22; trying again")
        .says("w2 dropped the connection; trying again")
        .says("w3 dropped the connection; trying again");
}

#[test]
fn a_changed_key_is_replaced_only_when_asked_and_only_the_hosts_own() {
    let world = World::fresh();
    let removals = || {
        world
            .log()
            .programs
            .iter()
            .filter(|line| line.starts_with("ssh-keygen -R"))
            .count()
    };
    ssh_says(&world, "w1", CHANGED_KEY, 2);
    world.run("check --master m1 w1 --json").exits(3).blames(
        "w1",
        &[
            "the host key of w1 has changed; it is now SHA256:new",
            "--replace-host-keys",
        ],
    );
    assert_eq!(removals(), 0);

    ssh_says(&world, "w2", &CHANGED_KEY.replace("w1", "gate"), 1);
    world
        .run("check --master m1 w1 w2 --replace-host-keys --json")
        .says("replaced the host key: was SHA256:old, now SHA256:new")
        .outcomes("m1=ok w1=ok w2=refused")
        .blames("w2", &["the host key of gate has changed"]);
    assert_eq!(removals(), 1);
}

#[test]
fn a_jump_hosts_key_is_learnt_by_meeting_it_alone() {
    let world = World::fresh();
    ssh_says(&world, "m1", "Host key verification failed.", 1);
    world
        .run("check --master m1 --ssh-option ProxyJump=gate")
        .ok();
    assert_eq!(world.log().logins("gate").len(), 1);
}

/// Has ssh say this of every host behind a jump host. Returns how many of the twelve hosts it was started for.
#[track_caller]
fn attempts_through_a_jump_host(said: &str, message: &str) -> usize {
    let world = World::fresh();
    let hosts: Vec<String> = (1..=12).map(|number| format!("w{number}")).collect();
    for host in &hosts {
        ssh_says(&world, host, said, 2);
    }
    let mut run = world
        .run("check --master w1 w[2:12] --ssh-option ProxyJump=gate --connect-timeout 0 --json")
        .exits(3);
    for host in &hosts {
        run = run.blames(host, &[message]);
    }
    let log = world.log();
    hosts
        .iter()
        .filter(|host| !log.logins(host).is_empty())
        .count()
}

#[test]
fn a_jump_host_that_refuses_is_asked_for_one_host_only() {
    for (said, message) in [
        (
            "ops@gate: Permission denied (publickey).",
            "login refused for ops@gate",
        ),
        (
            "Received disconnect from gate port 22:2: Too many authentication failures",
            "login refused",
        ),
        (
            "Host key verification failed.",
            "or of its jump host, is not known",
        ),
        (
            &CHANGED_KEY.replace("w1", "gate"),
            "the host key of gate has changed",
        ),
    ] {
        let said = format!("{said}\nConnection closed by UNKNOWN port 65535");
        assert_eq!(attempts_through_a_jump_host(&said, message), 1, "{said}");
    }
}

#[test]
fn a_jump_hosts_refusal_is_shared_only_by_the_hosts_of_the_same_user() {
    let world = World::fresh();
    let said = "ops@gate: Permission denied (publickey).\nConnection closed by UNKNOWN port 65535";
    for host in ["w1", "w2"] {
        ssh_says(&world, host, said, 1);
    }
    world
        .run("check --master m1 ops@w1 ops@w2 w3 --ssh-option ProxyJump=gate --json")
        .outcomes("m1=ok ops@w1=refused ops@w2=refused w3=ok")
        .says("did not get past the same jump host: login refused for ops@gate");
}

#[test]
fn a_jump_host_that_refuses_once_it_has_booted_is_not_asked_for_every_host() {
    let world = World::fresh();
    let hosts: Vec<String> = (1..=20).map(|number| format!("w{number}")).collect();
    let said = [
        "ssh: connect to host gate port 22: Connection refused",
        "ops@gate: Permission denied (publickey).",
    ];
    for host in &hosts {
        world.host(host, |host| {
            host.ssh_errors = said
                .map(|line| format!("{line}\nConnection closed by UNKNOWN port 65535"))
                .into()
        });
    }
    world
        .run("check --master w1 w[2:20] --ssh-option ProxyJump=gate")
        .exits(3);
    let log = world.log();
    let refused = hosts
        .iter()
        .filter(|host| log.logins(host).len() == 2)
        .count();
    assert!((1..=8).contains(&refused), "{refused} logins were refused");
}

#[test]
fn the_failure_of_a_host_behind_a_jump_host_is_its_own() {
    for (said, message) in [
        (
            "root@behind: Permission denied (publickey).",
            "login refused",
        ),
        (
            "channel 0: open failed: connect failed: No route to host\nConnection closed by UNKNOWN port 65535",
            "no answer",
        ),
    ] {
        assert_eq!(attempts_through_a_jump_host(said, message), 12, "{said}");
    }
}

#[test]
fn each_way_of_not_becoming_root_has_its_message() {
    let world = World::fresh();
    for (host, frame) in [
        ("w1", "no-bash"),
        ("w2", "no-root"),
        ("w3", "wrong-password"),
        ("w4", "password"),
    ] {
        world.host(host, |host| host.login_frames = vec![frame]);
    }
    world
        .run("check --master m1 w[1:4] --json")
        .exits(3)
        .blames("w1", &["the host has no bash"])
        .blames("w2", &["ubuntu is not root, and has neither sudo nor doas"])
        .blames("w3", &["sudo refused ubuntu"])
        .blames("w4", &["sudo wants a password", "--sudo-password-file"]);

    world.host("w4", |host| host.login_frames = vec!["password", "root"]);
    world.write("password", "made-up\n");
    world
        .run("check --master m1 w4 --sudo-password-file password")
        .ok();
}
